// MessagePack for bytes that cannot be trusted: payloads, and the frames of the native protocol.
// Browsers get msgpack-browser.ts instead.
import { Packr, Unpackr } from 'msgpackr';
import { platform } from '#platform';
import { unpackValue as unpackWithoutMsgpackr } from './msgpack-browser.js';
import { type Outline, PAYLOAD_OUTLINE, TIMESTAMP_TYPE } from './msgpack-outline.js';

/** msgpackr would keep for ever the buffer that it grew for a larger value. */
const MAX_KEPT_BUFFER_BYTES = 256 * 1024;

const packr = new Packr({
  useRecords: false,
  encodeUndefinedAsNil: true,
  variableMapSize: true,
  // By default it would write a timestamp that no reader accepts.
  onInvalidDate() {
    throw new Error('MessagePack cannot hold an invalid Date');
  },
});
// 'auto', which msgpackr's types omit, gives a number where that is exact and otherwise a bigint.
const unpackr = new Unpackr({ useRecords: false, int64AsType: 'auto' as 'number' });

/** Plain MessagePack, which any language can read. Nothing overwrites the result. */
export function packValue(value: unknown): Uint8Array {
  const bytes = packr.pack(value);
  if (bytes.length > MAX_KEPT_BUFFER_BYTES) packr.useBuffer(platform.allocate(8192));
  return bytes;
}

/** Throws unless the bytes are exactly one value within the outline. Binary fields are views of `bytes`. */
export function unpackValue(bytes: Uint8Array, outline: Outline = PAYLOAD_OUTLINE): unknown {
  const { mayBeMisread } = checkOutline(bytes, outline);
  // msgpackr adds a property to the array that it is given.
  const view = platform.view(bytes.buffer, bytes.byteOffset, bytes.length);
  return mayBeMisread ? unpackWithoutMsgpackr(view, outline) : unpackr.unpack(view);
}

/**
 * Walks the bytes without building anything, so that msgpackr sees no length that the bytes do not bear out, and
 * none of the extensions from which it would make records (with `eval`), regular expressions or errors.
 */
function checkOutline(bytes: Uint8Array, { maxNesting, maxValues }: Outline): { mayBeMisread: boolean } {
  let mayBeMisread = false;
  let at = 0;
  let values = 0;

  const readLength = (width: number): number => {
    if (at + width > bytes.length) throw new Error('it is cut short');
    let length = 0;
    while (width-- > 0) length = length * 256 + (bytes[at++] ?? 0);
    return length;
  };
  /** Passes a value's header, and the values inside it. Gives the number of bytes that are left of it. */
  const enter = (tag: number, depth: number): number => {
    if (tag < 0x80 || tag >= 0xe0 || tag === 0xc0 || tag === 0xc2 || tag === 0xc3) return 0;
    if (tag < 0x90) return skip(2 * (tag - 0x80), depth + 1); // short map
    if (tag < 0xa0) return skip(tag - 0x90, depth + 1); // short array
    if (tag < 0xc0) return tag - 0xa0; // short string
    if (tag >= 0xde) return skip(2 * readLength(2 << (tag & 1)), depth + 1); // map
    if (tag >= 0xdc) return skip(readLength(2 << (tag & 1)), depth + 1); // array
    if (tag >= 0xd9) return readLength(1 << (tag - 0xd9)); // string
    if (tag >= 0xc4 && tag <= 0xc6) return readLength(1 << (tag - 0xc4)); // binary
    if (tag >= 0xca && tag <= 0xd3) return 1 << (tag & 3); // number
    const size = tag === 0xd6 ? 4 : tag === 0xd7 ? 8 : tag === 0xc7 && readLength(1) === 12 ? 12 : 0;
    // msgpackr ignores the top bits of the seconds in twelve bytes.
    if (size === 12) mayBeMisread = true;
    if (size > 0 && readLength(1) === TIMESTAMP_TYPE) return size;
    throw new Error('it has a type that is not plain MessagePack');
  };
  const skip = (count: number, depth: number): 0 => {
    if (depth > maxNesting) throw new Error(`it is nested more than ${maxNesting} deep`);
    if ((values += count) > maxValues) throw new Error(`it has more than ${maxValues} values`);
    while (count-- > 0) {
      const tag = bytes[at++];
      if (tag === undefined) throw new Error('it is cut short');
      const rest = enter(tag, depth);
      // Without its optional add-on, msgpackr drops a byte-order mark from a long string.
      if (rest > 2 && bytes[at] === 0xef && bytes[at + 1] === 0xbb) mayBeMisread = true;
      at += rest;
    }
    return 0;
  };

  skip(1, 0);
  if (at !== bytes.length)
    throw new Error(at > bytes.length ? 'it is cut short' : 'it has bytes after its end');
  return { mayBeMisread };
}
