// MessagePack for bytes that cannot be trusted: payloads, and the frames of the native protocol.
import type * as msgpackr from 'msgpackr';
// The main entry imports `createRequire`, which clashes with the banner that esbuild's users add to a bundle.
import { Packr } from 'msgpackr/pack';
import { platform } from '#platform';
import { checkOutline, type Oddity, type Outline } from './msgpack-outline.js';

const PAYLOAD_OUTLINE: Outline = { maxNesting: 100, maxValues: Infinity };

/** msgpackr would keep for ever the buffer that it grew for a larger value. */
const MAX_KEPT_BUFFER_BYTES = 256 * 1024;

/** msgpackr's types lack `skipValues` and 'auto'. */
const OPTIONS: msgpackr.Options & { skipValues: unknown[] } = {
  // Records are what msgpackr would use `eval` for.
  useRecords: false,
  variableMapSize: true,
  // As in JSON, `undefined` is left out of an object, and is null elsewhere.
  skipValues: [undefined],
  encodeUndefinedAsNil: true,
  // A number where that is exact, and otherwise a bigint.
  int64AsType: 'auto' as 'number',
  // By default it would write a timestamp that no reader accepts.
  onInvalidDate() {
    throw new Error('MessagePack cannot hold an invalid Date');
  },
};

// The types of 'msgpackr/pack' do not resolve.
const packr = new (Packr as typeof msgpackr.Packr)(OPTIONS);

/** Plain MessagePack, which any language can read. Throws if `unpackValue` would. Nothing overwrites the result. */
export function packValue(value: unknown): Uint8Array {
  const bytes = packr.pack(value);
  if (bytes.length > MAX_KEPT_BUFFER_BYTES) packr.useBuffer(platform.allocate(8192));
  checkOutline(bytes, PAYLOAD_OUTLINE);
  return bytes;
}

/** Throws unless the bytes are exactly one value within the outline. Binary fields may be views of `bytes`. */
export function unpackValue(bytes: Uint8Array, outline: Outline = PAYLOAD_OUTLINE): unknown {
  const oddities = checkOutline(bytes, outline);
  return unpack(oddities.length === 0 ? bytes : respell(bytes, oddities));
}

function unpack(bytes: Uint8Array): unknown {
  // msgpackr adds a property to the array that it is given.
  return packr.unpack(platform.view(bytes.buffer, bytes.byteOffset, bytes.length));
}

/** A copy in which each oddity is spelled so that msgpackr reads it right. */
function respell(bytes: Uint8Array, oddities: Oddity[]): Uint8Array {
  const copy = platform.allocate(bytes.length + oddities.length * MAX_GROWTH_BYTES);
  let length = 0;
  let done = 0;
  const append = (part: ArrayLike<number>): void => {
    copy.set(part, length);
    length += part.length;
  };
  for (const oddity of oddities) {
    append(bytes.subarray(done, oddity.start));
    (oddity.kind === 'mark' ? keepMark : boundTime)(bytes, oddity).forEach(append);
    done = oddity.end;
  }
  append(bytes.subarray(done));
  return copy.subarray(0, length);
}

const BYTE_ORDER_MARK = [0xef, 0xbb, 0xbf];
/** A wider header, and a second mark. */
const MAX_GROWTH_BYTES = 3 + BYTE_ORDER_MARK.length;

/** Without its add-on, msgpackr drops the mark from the start of a long string, so such a string gets one to spare. */
function keepMark(bytes: Uint8Array, { start, content, end }: Oddity): ArrayLike<number>[] {
  const value = bytes.subarray(start, end);
  if (unpack(value) === platform.decodeText(bytes, content, end)) return [value];
  const length = end - content + BYTE_ORDER_MARK.length;
  return [
    [0xdb, length >> 24, length >> 16, length >> 8, length],
    BYTE_ORDER_MARK,
    bytes.subarray(content, end),
  ];
}

/** 2^48 - 1 seconds, which is beyond the range of Date. */
const INVALID_TIME = [0xc7, 12, 0xff, 0, 0, 0, 0, 0, 0, ...Array<number>(6).fill(0xff)];

/** msgpackr reads only the sign from the top two bytes of the seconds, and would give another time. */
function boundTime(bytes: Uint8Array, { start, content, end }: Oddity): ArrayLike<number>[] {
  const [first, second] = bytes.subarray(content + 4);
  const isSignAlone = first === second && (first === 0 || first === 0xff);
  return [isSignAlone ? bytes.subarray(start, end) : INVALID_TIME];
}
