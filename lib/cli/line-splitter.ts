// Turns a file's bytes into payloads, one a line.
// - How the bytes are cut into chunks changes neither the lines nor the error that ends them.
// - It holds one unfinished line at most, and a line that it gives shares no memory with a chunk.
// - UTF-16 becomes UTF-8. Any other byte inside a line passes unchanged.

/** As it stands in the file, without its line feed. */
export const MAX_LINE_BYTES = 16 * 1024 * 1024;

export interface Line {
  /** From 1, counting blank lines too, as an editor does. */
  readonly number: number;
  readonly data: Buffer;
}

type Encoding = 'utf-8' | 'utf-16le' | 'utf-16be';

const LINE_FEEDS: Record<Encoding, Buffer> = {
  'utf-8': Buffer.of(0x0a),
  'utf-16le': Buffer.of(0x0a, 0),
  'utf-16be': Buffer.of(0, 0x0a),
};
const CARRIAGE_RETURN = 0x0d;
const FIRST_CAPACITY = 64 * 1024;

export function lineError(number: number, problem: string): Error {
  return new Error(`Line ${number}: ${problem}`);
}

export class LineSplitter {
  #buffer = Buffer.allocUnsafe(FIRST_CAPACITY);
  #length = 0;
  /** No line ends before this offset. */
  #searched = 0;
  #number = 1;
  #encoding: Encoding | undefined;

  /** The lines that this chunk completes. Read them all before the next call. */
  *push(chunk: Uint8Array): Generator<Line> {
    this.#append(chunk);
    yield* this.#split(false);
  }

  /** The last line, if no line feed ended it. */
  *end(): Generator<Line> {
    yield* this.#split(true);
    const isOnlyLine = this.#number === 1;
    const line = this.#toLine(this.#buffer.subarray(0, this.#length));
    if (isOnlyLine && line?.data.includes(CARRIAGE_RETURN))
      throw new Error("The input's lines end in CR alone. Convert them, as with: tr '\\r' '\\n'");
    if (line) yield line;
  }

  #append(chunk: Uint8Array): void {
    const needed = this.#length + chunk.length;
    if (needed > this.#buffer.length) {
      const larger = Buffer.allocUnsafe(Math.max(needed, 2 * this.#buffer.length));
      this.#buffer.copy(larger, 0, 0, this.#length);
      this.#buffer = larger;
    }
    this.#buffer.set(chunk, this.#length);
    this.#length = needed;
  }

  *#split(isEnd: boolean): Generator<Line> {
    const held = this.#buffer.subarray(0, this.#length);
    this.#encoding ??= detectEncoding(held, isEnd);
    if (!this.#encoding) return;
    const lineFeed = LINE_FEEDS[this.#encoding];
    const unit = lineFeed.length;
    let start = 0;
    for (let at = held.indexOf(lineFeed, this.#searched); at >= 0; at = held.indexOf(lineFeed, at + 1)) {
      // In UTF-16 the same two bytes can also be the halves of two characters.
      if (at % unit !== 0) continue;
      const line = this.#toLine(held.subarray(start, at));
      start = at + unit;
      if (line) yield line;
    }
    if (start > 0) held.copyWithin(0, start);
    this.#length -= start;
    this.#searched = this.#length - (this.#length % unit);
    this.#checkLength(this.#searched);
  }

  /** Gives nothing for a blank line. */
  #toLine(raw: Buffer): Line | undefined {
    this.#checkLength(raw.length);
    const bytes = this.#encoding === 'utf-8' ? raw : this.#transcode(raw);
    const number = this.#number++;
    // Files joined by `cat` have a byte-order mark wherever one of them began.
    let start = 0;
    while (bytes[start] === 0xef && bytes[start + 1] === 0xbb && bytes[start + 2] === 0xbf) start += 3;
    let end = bytes.length;
    while (bytes[end - 1] === CARRIAGE_RETURN) end--;
    const data = bytes.subarray(start, end);
    return data.every((byte) => byte === 0x20 || byte === 0x09)
      ? undefined
      : { number, data: Buffer.from(data) };
  }

  #transcode(raw: Buffer): Buffer {
    if (raw.length % 2 === 0) {
      const text = (this.#encoding === 'utf-16be' ? Buffer.from(raw).swap16() : raw).toString('utf16le');
      if (!/\p{Surrogate}/u.test(text)) return Buffer.from(text);
    }
    throw lineError(this.#number, 'The UTF-16 is cut short or damaged. Save the file again, as UTF-8');
  }

  #checkLength(bytes: number): void {
    if (bytes > MAX_LINE_BYTES)
      throw lineError(this.#number, 'It is over the limit of 16 MiB. Put one message on each line');
  }
}

/** Gives nothing while more bytes could change the answer. */
function detectEncoding(bytes: Buffer, isEnd: boolean): Encoding | undefined {
  // Letters stand for the kinds of byte: F and E for the halves of a mark, 0 for zero, and a for ASCII text.
  const shape = Array.from(bytes.subarray(0, 4), (byte) => {
    if (byte === 0xff || byte === 0xfe) return byte === 0xff ? 'F' : 'E';
    return byte === 0 ? '0' : /[\t\n\r -~]/.test(String.fromCharCode(byte)) ? 'a' : '?';
  }).join('');
  const refused = { FE00: 'UTF-32', '00EF': 'UTF-32', a0a0: 'UTF-16LE', '0a0a': 'UTF-16BE' };
  for (const [pattern, name] of Object.entries(refused)) {
    if (shape === pattern) {
      const what = name === 'UTF-32' ? name : `${name} without a byte-order mark`;
      throw new Error(`The input looks like ${what}. Convert it, as with: iconv -f ${name} -t UTF-8`);
    }
    if (!isEnd && pattern.startsWith(shape)) return undefined;
  }
  if (!isEnd && shape === 'E') return undefined;
  return shape.startsWith('FE') ? 'utf-16le' : shape.startsWith('EF') ? 'utf-16be' : 'utf-8';
}
