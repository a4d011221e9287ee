// Walks MessagePack without building anything, so that msgpackr sees no length that the bytes do not bear out, and
// none of the extensions from which it would make records, regular expressions or errors.

/** How much a MessagePack value may hold. */
export interface Outline {
  /** Arrays and maps inside one another. */
  readonly maxNesting: number;
  readonly maxValues: number;
}

/** A value that msgpackr may misread: a string that starts with a byte-order mark, or a timestamp of 12 bytes. */
export interface Oddity {
  readonly kind: 'mark' | 'time';
  /** Where its tag is, where its content starts, and where it ends. */
  readonly start: number;
  readonly content: number;
  readonly end: number;
}

/** The one extension type that plain MessagePack has. */
const TIMESTAMP_TYPE = 0xff;

const isLongString = (tag: number): boolean => tag >= 0xd9 && tag <= 0xdb;

/** Whether a value with this tag is an array, a map, bytes or a date. */
const isObject = (tag: number): boolean =>
  (tag >= 0x80 && tag < 0xa0) ||
  (tag >= 0xc4 && tag <= 0xc7) ||
  tag === 0xd6 ||
  tag === 0xd7 ||
  (tag >= 0xdc && tag < 0xe0);

/** Throws unless the bytes are exactly one value within the outline. */
export function checkOutline(bytes: Uint8Array, { maxNesting, maxValues }: Outline): Oddity[] {
  const oddities: Oddity[] = [];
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
    if (tag < 0x90) return skip(2 * (tag - 0x80), depth + 1, true); // short map
    if (tag < 0xa0) return skip(tag - 0x90, depth + 1, false); // short array
    if (tag < 0xc0) return tag - 0xa0; // short string
    if (tag >= 0xde) return skip(2 * readLength(2 << (tag & 1)), depth + 1, true); // map
    if (tag >= 0xdc) return skip(readLength(2 << (tag & 1)), depth + 1, false); // array
    if (tag >= 0xd9) return readLength(1 << (tag - 0xd9)); // string
    if (tag >= 0xc4 && tag <= 0xc6) return readLength(1 << (tag - 0xc4)); // binary
    if (tag >= 0xca && tag <= 0xd3) return 1 << (tag & 3); // number
    const size = tag === 0xd6 ? 4 : tag === 0xd7 ? 8 : tag === 0xc7 && readLength(1) === 12 ? 12 : 0;
    if (size > 0 && readLength(1) === TIMESTAMP_TYPE) return size;
    throw new Error('it has a type that is not plain MessagePack');
  };
  const skip = (count: number, depth: number, isMap: boolean): 0 => {
    if (depth > maxNesting) throw new Error(`it is nested more than ${maxNesting} deep`);
    if ((values += count) > maxValues) throw new Error(`it has more than ${maxValues} values`);
    for (let index = 0; index < count; index++) {
      const start = at++;
      const tag = bytes[start];
      if (tag === undefined) throw new Error('it is cut short');
      if (isMap && index % 2 === 0 && isObject(tag))
        throw new Error('it has a key that is not a string or a number');
      const length = enter(tag, depth);
      const isMarked = isLongString(tag) && length > 2 && bytes[at] === 0xef && bytes[at + 1] === 0xbb;
      if (isMarked || tag === 0xc7)
        oddities.push({ kind: isMarked ? 'mark' : 'time', start, content: at, end: at + length });
      at += length;
    }
    return 0;
  };

  skip(1, 0, false);
  if (at !== bytes.length)
    throw new Error(at > bytes.length ? 'it is cut short' : 'it has bytes after its end');
  return oddities;
}
