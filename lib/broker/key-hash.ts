// Keys are told apart by a hash. Two that collide are treated as one, which costs parallelism and never order.
import type { StoredMessage } from './stored-message.js';

/** Of the ordering key, or else the key. */
export function keyHashOf({ bytes, keySize, extras }: StoredMessage): number | undefined {
  if (extras?.orderingKey) return hash(extras.orderingKey);
  return keySize === undefined ? undefined : hash(bytes, keySize);
}

/** FNV-1a, scrambled so that keys that differ little end far apart. */
export function hash(bytes: Uint8Array, length = bytes.length): number {
  let state = 0x811c9dc5;
  for (let at = 0; at < length; at++) state = Math.imul(state ^ (bytes[at] as number), 0x01000193);
  return scramble(state);
}

export function scramble(value: number): number {
  value = Math.imul(value ^ (value >>> 16), 0x85ebca6b);
  value = Math.imul(value ^ (value >>> 13), 0xc2b2ae35);
  return value ^ (value >>> 16);
}
