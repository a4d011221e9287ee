export default function describeMessage(message) {
  const { text, json, data, value, ...fields } = message;
  throw {
    fields,
    text: text(),
    json: json(),
    isBuffer: Buffer.isBuffer(data),
    bytesCopied: data.buffer.byteLength,
    value: value === data ? 'the data itself' : value,
  };
}
