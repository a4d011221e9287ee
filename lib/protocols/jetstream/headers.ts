// A message's key, event time and properties as NATS headers. The server stores a header block unchecked, so
// reading accepts any text, and writing lets no text of the user's become a header that the server acts on.
import type { Content } from '../../seam/publishing.js';

export const KEY_HEADER = 'Millrace-Key';
export const EVENT_TIME_HEADER = 'Millrace-Event-Time';
export const PIN_HEADER = 'Nats-Pin-Id';
/** On the empty message that the server leaves in place of a subject's last. */
export const MARKER_HEADER = 'Nats-Marker-Reason';
const DEDUP_HEADER = 'Nats-Msg-Id';
/** The properties that cannot be headers of their own, as JSON. */
const PACKED_HEADER = 'Millrace-Properties';

/** Whether NATS can carry the name, and neither the server nor Millrace gives it a meaning. */
export function isFreeHeaderName(name: string): boolean {
  return /^(?!nats-|millrace-|kv-operation$)[\w!#$%&'*+.^`|~-]+$/i.test(name);
}

/**
 * Gives '' for a message that needs no headers. For a copy, `original` is the block that the message came with.
 * What the copy has left unchanged is then spelled as it was there, since other clients read the headers themselves.
 */
export function writeHeaders(
  { key, eventTime, dedupId, properties = {} }: Content,
  keyHeader: string,
  original = '',
): string {
  let lines = '';
  const add = (name: string, value: string | number): string => (lines += `${name}: ${value}\r\n`);
  // First, because older servers look only at the first place where a header's name occurs.
  if (dedupId !== undefined) add(DEDUP_HEADER, isPlainValue(dedupId) ? dedupId : encodeURIComponent(dedupId));
  if (key !== undefined) {
    const spelling = readKey(original, keyHeader) === key ? readHeader(original, keyHeader) : undefined;
    add(keyHeader, spelling !== undefined && isPlainValue(spelling) ? spelling : encodeURIComponent(key));
  }
  const time = eventTime ?? readHeader(original, EVENT_TIME_HEADER);
  if (time !== undefined && isPlainValue(String(time))) add(EVENT_TIME_HEADER, time);
  const packed: [string, string][] = [];
  const repeated = original ? readValues(original, keyHeader) : undefined;
  for (const [name, value] of Object.entries(properties)) {
    const values = repeated?.get(name);
    if (name === keyHeader || !isFreeHeaderName(name) || !isPlainValue(value)) packed.push([name, value]);
    else if (values?.join(', ') === value) for (const each of values) add(name, each);
    else add(name, value);
  }
  if (packed.length > 0) add(PACKED_HEADER, JSON.stringify(Object.fromEntries(packed)));
  return lines && `NATS/1.0\r\n${lines}\r\n`;
}

function isPlainValue(value: string): boolean {
  return !/^\s|\p{Control}|\s$/u.test(value);
}

/** The last header of that name, since the server adds its own at the end. */
export function readHeader(block: string, name: string): string | undefined {
  const start = block.lastIndexOf(`\n${name}:`);
  if (start < 0) return undefined;
  const end = block.indexOf('\n', start + 1);
  return block.slice(start + name.length + 2, end < 0 ? undefined : end).trim();
}

export function readKey(block: string, keyHeader: string): string | undefined {
  const key = readHeader(block, keyHeader);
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
  const hidden = [keyHeader, EVENT_TIME_HEADER, PIN_HEADER];
  for (const line of block.split('\n').slice(1)) {
    const colon = line.indexOf(':');
    const name = line.slice(0, colon);
    if (colon < 1 || hidden.includes(name)) continue;
    const value = line.slice(colon + 1).trim();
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
