// msgpackr is a fifth of a browser's bundle and slow to load, so only a program that uses it loads it.
import { wrapError } from '../support/errors.js';
import type * as MessagePack from '../support/msgpack.js';

/** Set by `loadMsgpack`, which the client awaits before it makes a consumer or producer. */
let loaded: typeof MessagePack;

export async function loadMsgpack(): Promise<void> {
  loaded = await import('../support/msgpack.js');
}

export function encodeMsgpack(value: unknown): Uint8Array {
  return loaded.packValue(value);
}

export function decodeMsgpack(data: Uint8Array): unknown {
  try {
    return loaded.unpackValue(data);
  } catch (error) {
    throw wrapError('DECODE_FAILED', 'The payload is not MessagePack', error);
  }
}
