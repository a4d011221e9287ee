// A message's key, event time and properties as NATS headers. The server stores a header block unchecked, so
// reading accepts any text, and writing lets no text of the user's become a header that the server acts on.
import type { Outgoing } from '../../seam/publishing.js';

export const KEY_HEADER = 'Millrace-Key';
export const EVENT_TIME_HEADER = 'Millrace-Event-Time';
export const PIN_HEADER = 'Nats-Pin-Id';
/** The properties that cannot be headers of their own, as JSON. */
const PACKED_HEADER = 'Millrace-Properties';

/** Whether NATS can carry the name, and neither the server nor Millrace gives it a meaning. */
export function isFreeHeaderName(name: string): boolean {
  return /^(?!nats-|millrace-|kv-operation$)[\w!#$%&'*+.^`|~-]+$/i.test(name);
}

/** Gives '' for a message that needs no headers. */
export function writeHeaders({ key, eventTime, properties = {} }: Outgoing, keyHeader: string): string {
  let lines = '';
  const add = (name: string, value: string | number): string => (lines += `${name}: ${value}\r\n`);
  if (key !== undefined) add(keyHeader, encodeURIComponent(key));
  if (eventTime !== undefined) add(EVENT_TIME_HEADER, eventTime);
  const packed: [string, string][] = [];
  for (const [name, value] of Object.entries(properties)) {
    const isPlain = name !== keyHeader && isFreeHeaderName(name) && !/^\s|\p{Control}|\s$/u.test(value);
    if (isPlain) add(name, value);
    else packed.push([name, value]);
  }
  if (packed.length > 0) add(PACKED_HEADER, JSON.stringify(Object.fromEntries(packed)));
  return lines && `NATS/1.0\r\n${lines}\r\n`;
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
  const properties = new Map<string, string>();
  const hidden = [keyHeader, EVENT_TIME_HEADER, PIN_HEADER];
  for (const line of block.split('\n').slice(1)) {
    const colon = line.indexOf(':');
    const name = line.slice(0, colon);
    if (colon < 1 || hidden.includes(name)) continue;
    const value = line.slice(colon + 1).trim();
    for (const [each, text] of (name === PACKED_HEADER && unpack(value)) || [[name, value] as const]) {
      const earlier = properties.get(each);
      properties.set(each, earlier === undefined ? text : `${earlier}, ${text}`);
    }
  }
  return Object.fromEntries(properties);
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

/** The code and text that follow `NATS/1.0` in a status message, such as `408 Request Timeout`. */
export function readStatus(block: string): string {
  return /^NATS\/1\.0 (.{0,200})/.exec(block)?.[1] ?? '';
}
