import { platform } from '#platform';
import { isWellFormed, limitExceeded, MAX_METADATA_BYTES, MAX_PROPERTIES } from '../support/limits.js';
import { type Check, fields, integer, invalid, optional, rule, show } from '../support/options.js';

/** What `send` takes beside the value. */
export interface SendOptions {
  /** Consumers keep messages with the same key in order. */
  key?: string;
  /** Names and values that travel with the message. */
  properties?: Readonly<Record<string, string>>;
  /** Your own time for the event, as a Date or whole epoch milliseconds. */
  eventTime?: number | Date;
}

/** The latest time that a Date can hold. */
const epochMilliseconds = integer(0, 8.64e15);
const unicodeText = rule<string>(
  'a string without lone surrogates',
  (value) => typeof value === 'string' && isWellFormed(value),
);

const properties: Check<Record<string, string>> = (value, name) => {
  if (Object.prototype.toString.call(value) !== '[object Object]')
    throw invalid(name, 'a plain object of strings', value);
  const entries = Object.entries(value as object);
  if (entries.length > MAX_PROPERTIES)
    throw limitExceeded('The number of properties', entries.length, MAX_PROPERTIES);
  return Object.fromEntries(
    entries.map(([key, text]) => [
      unicodeText(key, `A name in ${name}`),
      unicodeText(text, `${name}[${show(key)}]`),
    ]),
  );
};

const sendFields = fields(
  {
    key: optional(unicodeText),
    properties: optional(properties),
    eventTime: optional((value, name) =>
      epochMilliseconds(value instanceof Date ? value.getTime() : value, name),
    ),
  },
  { headers: 'properties' },
);

/** @internal */
export function checkSendOptions(options: unknown): ReturnType<typeof sendFields> {
  const checked = sendFields(options, 'send()');
  const text =
    (checked.key ?? '') + (checked.properties ? Object.entries(checked.properties).flat().join('') : '');
  // A UTF-16 unit takes one to three bytes, so only lengths in between need counting.
  const needsCounting = text.length * 3 > MAX_METADATA_BYTES && text.length <= MAX_METADATA_BYTES;
  const bytes = needsCounting ? platform.encodeText(text).length : text.length;
  if (bytes > MAX_METADATA_BYTES)
    throw limitExceeded('The size of key and properties', bytes, MAX_METADATA_BYTES);
  return checked;
}
