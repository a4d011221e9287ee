// A message's key, event time and properties as NATS headers. The server stores a header block unchecked, so
// reading accepts any text, and writing lets no text of the user's become a header that the server acts on.
import type { Content } from '../../seam/publishing.js';

export const KEY_HEADER = 'Millrace-Key';
export const EVENT_TIME_HEADER = 'Millrace-Event-Time';
export const PIN_HEADER = 'Nats-Pin-Id';
/** On the empty message that the server leaves in place of a subject's last. */
export const MARKER_HEADER = 'Nats-Marker-Reason';
/** On the empty message with which a key-value bucket deletes or purges a key. */
export const KV_OPERATION_HEADER = 'KV-Operation';
const DEDUP_HEADER = 'Nats-Msg-Id';
/** Starts the id of a send that was given none. Such an id is no property of the message. */
export const OWN_ID_PREFIX = 'millrace~';
/** The properties that cannot be headers of their own, as JSON. */
export const PACKED_HEADER = 'Millrace-Properties';

/** Whether NATS can carry the name, and neither the server nor Millrace gives it a meaning. */
export function isFreeHeaderName(name: string): boolean {
  return /^(?!nats-|millrace-|kv-operation$)[\w!#$%&'*+.^`|~-]+$/i.test(name);
}

/**
 * Gives '' for a message that needs no headers. For a copy, `original` is the block that the message came with.
 * What the copy has left unchanged is then spelled as it was there, since other clients read the headers themselves.
 */
export function writeHeaders(
  { key, eventTime, properties = {} }: Content,
  keyHeader: string,
  dedupId?: string,
  original = '',
): string {
  let lines = '';
  const add = (name: string, value: string | number): string => (lines += `${name}: ${value}\r\n`);
  // First, because older servers look only at the first place where a header's name occurs.
  if (dedupId !== undefined) add(DEDUP_HEADER, isPlainValue(dedupId) ? dedupId : encodeURIComponent(dedupId));
  if (key !== undefined) {
    const spelling = readKey(original, keyHeader) === key ? readInAnyCase(original, keyHeader) : undefined;
    add(keyHeader, spelling !== undefined && isPlainValue(spelling) ? spelling : encodeURIComponent(key));
  }
  const time = eventTime ?? readHeader(original, EVENT_TIME_HEADER);
  if (time !== undefined && isPlainValue(String(time))) add(EVENT_TIME_HEADER, time);
  const packed: [string, string][] = [];
  const repeated = original ? readValues(original, keyHeader) : undefined;
  for (const [name, value] of Object.entries(properties)) {
    const values = repeated?.get(name);
    if (isSameName(name, keyHeader) || !isFreeHeaderName(name) || !isPlainValue(value))
      packed.push([name, value]);
    else if (values?.join(', ') === value) for (const each of values) add(name, each);
    else add(name, value);
  }
  if (packed.length > 0) add(PACKED_HEADER, JSON.stringify(Object.fromEntries(packed)));
  return lines && `NATS/1.0\r\n${lines}\r\n`;
}

function isPlainValue(value: string): boolean {
  return value === value.trim() && !/\p{Control}/u.test(value);
}

/** The last header of that name, since the server adds its own at the end. */
export function readHeader(block: string, name: string): string | undefined {
  const start = block.lastIndexOf(`\n${name}:`);
  if (start < 0) return undefined;
  const end = block.indexOf('\n', start + 1);
  return block.slice(start + name.length + 2, end < 0 ? undefined : end).trim();
}

/** Go's HTTP library, and the gateways built on it, change the case of a header's name. */
function readInAnyCase(block: string, name: string): string | undefined {
  const exact = readHeader(block, name);
  if (exact !== undefined) return exact;
  for (let start = block.indexOf('\n') + 1; start > 0; start = block.indexOf('\n', start) + 1) {
    const spelling = block[start + name.length] === ':' ? block.slice(start, start + name.length) : '';
    if (isSameName(spelling, name)) return readHeader(block, spelling);
  }
  return undefined;
}

function isSameName(one: string, other: string): boolean {
  return one.length === other.length && one.toLowerCase() === other.toLowerCase();
}

export function readKey(block: string, keyHeader: string): string | undefined {
  const key = readInAnyCase(block, keyHeader);
  try {
    return key?.includes('%') ? decodeURIComponent(key) : key;
  } catch {
    return key; // Another producer's, which was never encoded.
  }
}

export function readProperties(block: string, keyHeader: string): Record<string, string> {
  return Object.fromEntries(
    Array.from(readValues(block, keyHeader), ([name, values]) => [name, values.join(', ')]),
  );
}

/** Each property's values, as a header may be repeated. */
function readValues(block: string, keyHeader: string): Map<string, string[]> {
  const properties = new Map<string, string[]>();
  for (const line of block.split('\n').slice(1)) {
    const colon = line.indexOf(':');
    const name = line.slice(0, colon);
    const value = line.slice(colon + 1).trim();
    const isOwnId = name === DEDUP_HEADER && value.startsWith(OWN_ID_PREFIX);
    const isField = isSameName(name, keyHeader) || name === EVENT_TIME_HEADER;
    if (colon < 1 || isField || isOwnId || name === PIN_HEADER) continue;
    for (const [each, text] of (name === PACKED_HEADER && unpack(value)) || [[name, value] as const]) {
      const values = properties.get(each);
      if (values) values.push(text);
      else properties.set(each, [text]);
    }
  }
  return properties;
}

/** Gives undefined for what Millrace did not pack, which then stays an ordinary property. */
function unpack(json: string): [string, string][] | undefined {
  try {
    const entries = json.startsWith('{')
      ? Object.entries(JSON.parse(json) as Record<string, string>)
      : undefined;
    return entries?.every(([, value]) => typeof value === 'string') ? entries : undefined;
  } catch {
    return undefined;
  }
}
