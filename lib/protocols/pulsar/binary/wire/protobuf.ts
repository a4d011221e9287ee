// Protobuf's wire format. A field is a tag, `number << 3 | wire type`, and then its value.
// An `int` is a signed 64-bit number held in a double: exact up to 2^53, and -1 travels as ten bytes.
import { Buffer } from 'node:buffer';

export const VARINT = 0;
export const DELIMITED = 2;
const FIXED_64 = 1;
const FIXED_32 = 5;
const MAX_VARINT_BYTES = 10;
const TWO_TO_32 = 2 ** 32;

/** Stands for 2^63 - 1, which no double holds. */
export const MAX_INT = 2 ** 63;

export const tag = (field: number, wireType: number): number => (field << 3) | wireType;

/** Reads in place, never past `end`. Malformed input throws a RangeError. */
export class Reader {
  bytes: Buffer;
  at: number;
  end: number;

  constructor(bytes: Buffer = Buffer.alloc(0), start = 0, end = bytes.length) {
    this.bytes = bytes;
    this.at = start;
    this.end = end;
  }

  /** Points it elsewhere, so that a hot path needs only one reader. */
  over(bytes: Buffer, start: number, end: number): this {
    this.bytes = bytes;
    this.at = start;
    this.end = end;
    return this;
  }

  get hasMore(): boolean {
    return this.at < this.end;
  }

  int(): number {
    // Most numbers fit one byte, and this part is small enough to be inlined.
    const first = this.at < this.end ? (this.bytes[this.at] as number) : 128;
    if (first > 127) return this.#longerInt();
    this.at++;
    return first;
  }

  #longerInt(): number {
    const { bytes, end } = this;
    let low = 0;
    let high = 0;
    for (let shift = 0; shift < 70 && this.at < end; shift += 7) {
      const byte = bytes[this.at++] as number;
      if (shift < 32) low |= (byte & 127) << shift;
      if (shift === 28) high = (byte & 127) >> 4;
      else if (shift > 28) high |= (byte & 127) << (shift - 32);
      if (byte < 128) return high === 0 && low >= 0 ? low : high * TWO_TO_32 + (low >>> 0);
    }
    throw new RangeError('a number is unfinished');
  }

  /** All 64 bits, signed. */
  long(): bigint {
    const start = this.at;
    this.int();
    let value = 0n;
    for (let at = this.at - 1; at >= start; at--)
      value = (value << 7n) | BigInt((this.bytes[at] as number) & 127);
    return BigInt.asIntN(64, value);
  }

  /** Four bytes, big-endian, as in Pulsar's framing. */
  uint32(): number {
    return this.bytes.readUInt32BE(this.pass(4));
  }

  /** Moves over `length` bytes, and gives their start. */
  pass(length: number): number {
    const start = this.at;
    if (length < 0 || length > this.end - start) throw new RangeError('a length runs past the end');
    this.at += length;
    return start;
  }

  /** Moves over a delimited value, and gives its start. */
  delimited(): number {
    return this.pass(this.int());
  }

  string(): string {
    return this.bytes.toString('utf8', this.delimited(), this.at);
  }

  /** A view, not a copy. */
  view(): Buffer {
    return this.bytes.subarray(this.delimited(), this.at);
  }

  /** Narrows the reader to the next `length` bytes, and gives what `leave` needs. */
  enter(length: number): number {
    const outerEnd = this.end;
    const start = this.pass(length);
    this.end = this.at;
    this.at = start;
    return outerEnd;
  }

  leave(outerEnd: number): void {
    this.at = this.end;
    this.end = outerEnd;
  }

  /** Moves over these two bytes, if they come next. */
  skipsMagic(magic: number): boolean {
    if (this.end - this.at < 2 || this.bytes.readUInt16BE(this.at) !== magic) return false;
    this.at += 2;
    return true;
  }

  /** Moves to the value of the next field with this tag, if there is one. */
  find(wanted: number): this | undefined {
    while (this.hasMore) {
      const fieldTag = this.int();
      if (fieldTag === wanted) return this;
      this.skip(fieldTag);
    }
    return undefined;
  }

  /** Moves over a nested message field by field, so that reading it later cannot fail. */
  skipNested(): void {
    const outerEnd = this.enter(this.int());
    while (this.hasMore) this.skip(this.int());
    this.leave(outerEnd);
  }

  /** Moves over the value that follows this tag. */
  skip(fieldTag: number): void {
    const wireType = fieldTag & 7;
    if (wireType === VARINT) this.int();
    else if (wireType === DELIMITED) this.delimited();
    else if (wireType === FIXED_64) this.pass(8);
    else if (wireType === FIXED_32) this.pass(4);
    else throw new RangeError('a field has an unknown wire type');
  }
}

/** Writes into one buffer, which grows. */
export class Writer {
  bytes: Buffer;
  at = 0;

  constructor(capacity = 128) {
    this.bytes = Buffer.allocUnsafe(capacity);
  }

  /** Makes room for `length` more bytes. It may replace `bytes`. */
  reserve(length: number): void {
    if (this.at + length <= this.bytes.length) return;
    const larger = Buffer.allocUnsafe(Math.max(this.at + length, this.bytes.length * 2));
    this.bytes.copy(larger, 0, 0, this.at);
    this.bytes = larger;
  }

  int(value: number): this {
    if (value >= MAX_INT) return this.halves(-1, 0x7fffffff);
    return this.halves(value | 0, value === (value & 0x7fffffff) ? 0 : Math.floor(value / TWO_TO_32));
  }

  long(value: bigint): this {
    return this.halves(Number(BigInt.asIntN(32, value)), Number(BigInt.asIntN(32, value >> 32n)));
  }

  /** A number of 64 bits, given as two of 32. */
  halves(lowBits: number, highBits: number): this {
    this.reserve(MAX_VARINT_BYTES);
    const { bytes } = this;
    let low = lowBits;
    for (let high = highBits; high !== 0 || low >>> 7 !== 0; high >>>= 7) {
      bytes[this.at++] = low | 128;
      low = (low >>> 7) | (high << 25);
    }
    bytes[this.at++] = low;
    return this;
  }

  /** Four bytes, big-endian, as in Pulsar's framing. */
  uint32(value: number): this {
    this.reserve(4);
    this.at = this.bytes.writeUInt32BE(value, this.at);
    return this;
  }

  /** The bytes alone, with no length. */
  raw(value: Uint8Array): this {
    this.reserve(value.length);
    this.bytes.set(value, this.at);
    this.at += value.length;
    return this;
  }

  delimited(value: Uint8Array): this {
    return this.int(value.length).raw(value);
  }

  string(value: string): this {
    const length = Buffer.byteLength(value);
    this.int(length).reserve(length);
    this.at += this.bytes.write(value, this.at);
    return this;
  }

  /** Starts a delimited value of unknown length, and gives what `endDelimited` needs. */
  beginDelimited(): number {
    return this.int(0).at;
  }

  endDelimited(start: number): void {
    const length = this.at - start;
    let extra = 0;
    for (let rest = length >> 7; rest > 0; rest >>= 7) extra++;
    if (extra > 0) {
      this.reserve(extra + MAX_VARINT_BYTES);
      this.bytes.copyWithin(start + extra, start, this.at);
      this.at = start - 1;
      this.int(length).at += length;
    } else {
      this.bytes[start - 1] = length;
    }
  }

  /** Starts a part that a `uint32` length precedes, and gives what `endSized` needs. */
  beginSized(): number {
    return this.uint32(0).at;
  }

  endSized(start: number): void {
    this.bytes.writeUInt32BE(this.at - start, start - 4);
  }

  /** A view of what was written. */
  finish(): Buffer {
    return this.bytes.subarray(0, this.at);
  }
}
