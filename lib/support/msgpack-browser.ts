// Stands in for msgpack.ts in the browser build: the same results and refusals, without msgpackr's 12 kB.
import { platform } from '#platform';
import { type Outline, PAYLOAD_OUTLINE, TIMESTAMP_TYPE } from './msgpack-outline.js';

/** Plain MessagePack, which any language can read. Nothing overwrites the result. */
export function packValue(root: unknown): Uint8Array {
  let bytes = new Uint8Array(256);
  let length = 0;

  const append = (part: ArrayLike<number>): void => {
    if (length + part.length > bytes.length) {
      const written = bytes;
      (bytes = new Uint8Array(2 * length + part.length)).set(written);
    }
    bytes.set(part, length);
    length += part.length;
  };
  /** The tags for 1, 2 and 4 bytes follow one another from `tag`. Lengths of arrays and maps start at 2. */
  const writeInteger = (tag: number, value: number, minStep = 0): void => {
    const magnitude = value < 0 ? 2 * ~value : value;
    const step = magnitude > 0xffff ? 2 : magnitude > 0xff ? 1 : minStep;
    append([tag + step, ...bigEndian(value).slice(-(1 << step))]);
  };
  const writeGroup = (shortTag: number, tag: number, count: number, items: Iterable<unknown>): void => {
    if (count < 16) append([shortTag + count]);
    else writeInteger(tag - 1, count, 1);
    for (const item of items) write(item);
  };
  const writeMap = (entries: unknown[][]): void => writeGroup(0x80, 0xde, entries.length, entries.flat());

  const writeObject = (value: object & { toJSON?: () => unknown }): void => {
    if (value instanceof ArrayBuffer) write(new Uint8Array(value));
    else if (ArrayBuffer.isView(value)) {
      writeInteger(0xc4, value.byteLength);
      append(new Uint8Array(value.buffer, value.byteOffset, value.byteLength));
    } else if (value instanceof Date) {
      if (Number.isNaN(value.getTime())) throw new Error('MessagePack cannot hold an invalid Date');
      const seconds = BigInt(Math.floor(value.getTime() / 1000));
      append([0xc7, 12, TIMESTAMP_TYPE, ...bigEndian(value.getUTCMilliseconds() * 1e6), ...int64(seconds)]);
    } else if (Array.isArray(value)) writeGroup(0x90, 0xdc, value.length, value);
    else if (value.constructor !== Object && value.toJSON) write(value.toJSON());
    else if (value instanceof Map) writeMap([...value]);
    else if (value instanceof Set) write([...value]);
    else if (value instanceof Error) write([value.name, value.message, value.cause]);
    else if (value instanceof RegExp) write([value.source, value.flags]);
    else writeMap(Object.entries(value));
  };

  const write = (value: unknown): void => {
    if (typeof value === 'string') {
      const text = platform.encodeText(value);
      if (text.length < 32) append([0xa0 + text.length]);
      else writeInteger(0xd9, text.length);
      append(text);
    } else if (typeof value === 'number') {
      if (value !== value >>> 0 && value !== value >> 0) append([0xcb, ...float64(value)]);
      else if (value >= -32 && value < 128) append([value]);
      else writeInteger(value < 0 ? 0xd0 : 0xcc, value);
    } else if (typeof value === 'bigint' && value >= -(2 ** 63) && value < 2 ** 64) {
      append([value < 2 ** 63 ? 0xd3 : 0xcf, ...int64(value)]);
    } else if (typeof value === 'boolean') append([value ? 0xc3 : 0xc2]);
    else if (value === null || value === undefined || typeof value === 'function') append([0xc0]);
    else if (typeof value === 'object') writeObject(value);
    else throw new Error(`MessagePack cannot hold this ${typeof value}`);
  };

  write(root);
  return bytes.subarray(0, length);
}

/** Throws unless the bytes are exactly one value within the outline. Binary fields are views of `bytes`. */
export function unpackValue(
  bytes: Uint8Array,
  { maxNesting, maxValues }: Outline = PAYLOAD_OUTLINE,
): unknown {
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  let at = 0;
  let values = 0;

  /** Passes `length` bytes, and gives where they start. */
  const pass = (length: number): number => {
    if ((at += length) > bytes.length) throw new Error('it is cut short');
    return at - length;
  };
  const readUnsigned = (width: number): number => {
    let value = 0;
    while (width-- > 0) value = value * 256 + view.getUint8(pass(1));
    return value;
  };
  const readText = (length: number): string => platform.decodeText(bytes, pass(length), at);
  const readArray = (count: number, depth: number): unknown[] => {
    if (depth > maxNesting) throw new Error(`it is nested more than ${maxNesting} deep`);
    if ((values += count) > maxValues) throw new Error(`it has more than ${maxValues} values`);
    const items = [];
    while (count-- > 0) items.push(read(readUnsigned(1), depth + 1));
    return items;
  };
  const readMap = (count: number, depth: number): object => {
    const items = readArray(2 * count, depth);
    const map: Record<string, unknown> = {};
    for (let index = 0; index < items.length; index += 2) {
      const key = items[index];
      if (key instanceof Object) throw new Error('it has a key that is not a string or a number');
      map[key === '__proto__' ? '__proto_' : String(key)] = items[index + 1];
    }
    return map;
  };
  const readDate = (size: number): Date => {
    const first = readUnsigned(4);
    if (size === 4) return new Date(first * 1000);
    // In eight bytes, the seconds take two bits from the nanoseconds.
    if (size === 8) return new Date((first >>> 2) / 1e6 + ((first & 3) * 2 ** 32 + readUnsigned(4)) * 1000);
    return new Date(first / 1e6 + Number(view.getBigInt64(pass(8))) * 1000);
  };

  const read = (tag: number, depth: number): unknown => {
    if (tag < 0x80) return tag;
    if (tag < 0x90) return readMap(tag - 0x80, depth);
    if (tag < 0xa0) return readArray(tag - 0x90, depth);
    if (tag < 0xc0) return readText(tag - 0xa0);
    if (tag >= 0xe0) return tag - 0x100;
    if (tag >= 0xdc) return (tag >= 0xde ? readMap : readArray)(readUnsigned(2 << (tag & 1)), depth);
    if (tag >= 0xd9) return readText(readUnsigned(1 << (tag - 0xd9)));
    if (tag === 0xc0) return null;
    if (tag === 0xc2 || tag === 0xc3) return tag === 0xc3;
    if (tag >= 0xc4 && tag <= 0xc6) return bytes.subarray(pass(readUnsigned(1 << (tag - 0xc4))), at);
    if (tag === 0xca) return view.getFloat32(pass(4));
    if (tag === 0xcb) return view.getFloat64(pass(8));
    if (tag === 0xcf) return narrowed(view.getBigUint64(pass(8)));
    if (tag === 0xd3) return narrowed(view.getBigInt64(pass(8)));
    if (tag >= 0xcc && tag <= 0xd2) {
      const width = 1 << (tag & 3);
      const unusedBits = 32 - 8 * width;
      return tag < 0xd0 ? readUnsigned(width) : (readUnsigned(width) << unusedBits) >> unusedBits;
    }
    const size = tag === 0xd6 ? 4 : tag === 0xd7 ? 8 : tag === 0xc7 && readUnsigned(1) === 12 ? 12 : 0;
    if (size > 0 && readUnsigned(1) === TIMESTAMP_TYPE) return readDate(size);
    throw new Error('it has a type that is not plain MessagePack');
  };

  const [value] = readArray(1, 0);
  if (at < bytes.length) throw new Error('it has bytes after its end');
  return value;
}

/** A number where that is exact. */
function narrowed(value: bigint): number | bigint {
  return value >= -(2 ** 53) && value <= 2 ** 53 ? Number(value) : value;
}

function bigEndian(value: number): number[] {
  return [value >> 24, value >> 16, value >> 8, value];
}

// Every browser runs on a little-endian machine.
function int64(value: bigint): Uint8Array {
  return new Uint8Array(BigInt64Array.of(value).buffer).reverse();
}

function float64(value: number): Uint8Array {
  return new Uint8Array(Float64Array.of(value).buffer).reverse();
}
