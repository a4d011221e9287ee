/** A message as the core hands it to a session. */
export const outgoing = (text, fields) => ({ data: Buffer.from(text), isPending: true, ...fields });

export const textsOf = ({ messages }) => messages.map(({ data }) => String(data));
