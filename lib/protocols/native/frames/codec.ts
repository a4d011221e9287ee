// A frame is one MessagePack array: its type, then its fields. Fields that a reader does not know are ignored.
import { platform } from '#platform';
import { toMillraceError } from '../../../support/errors.js';
import { packValue, unpackValue } from '../../../support/msgpack.js';
import { asList } from './fields.js';
import { FRAME_OUTLINE } from './limits.js';

export function encodeFrame(frame: readonly unknown[]): Uint8Array {
  return packValue(frame);
}

/** A user's text goes as bytes, since msgpackr may drop a byte-order mark from the start of a string. */
export function encodeText(text: string | undefined): Uint8Array | undefined {
  return text === undefined ? undefined : platform.encodeText(text);
}

/** Throws PROTOCOL_ERROR. Binary fields are views of `bytes`. */
export function decodeFrame(bytes: Uint8Array): unknown[] {
  try {
    return asList(unpackValue(bytes, FRAME_OUTLINE), 'frame');
  } catch (error) {
    throw toMillraceError(error, 'PROTOCOL_ERROR', 'A native frame is malformed');
  }
}
