// Which offsets of a partition need no more work: all below `first`, and some runs beyond it.
// An offset that holds no message, such as a marker or a compacted one, is added like one that was acked.
//
// A commit names `first`. Its metadata is `millrace:<first>:` and then, in decimal and with commas between, the lengths
// of the runs from there on, unfinished and finished in turn. If that is too long, it is `~` and the same text
// deflated, in Base64. If that is too long, the last runs are left out, and their work may be repeated.
import { Buffer } from 'node:buffer';

const DEFLATED = '~';
const MAX_BOUNDS = 32_768;
const MAX_INFLATED_BYTES = 1024 * 1024;

export class FinishedOffsets {
  /**
   * The offsets at which finished and unfinished change over, strictly rising. The first is `first`, and each later
   * pair is a finished run's start and its end, which is not included.
   */
  #bounds: number[];

  constructor(first: number) {
    this.#bounds = [first];
  }

  /** Metadata that another client wrote, or that was written for another offset, says nothing. */
  static fromCommit(offset: number, metadata: string): FinishedOffsets {
    const finished = new FinishedOffsets(offset);
    const runs = readRuns(offset, metadata);
    let at = offset;
    const bounds = [at, ...runs.map((length) => (at += length))];
    if (runs.length % 2 === 0 && runs.every((length) => length > 0) && Number.isSafeInteger(at))
      finished.#bounds = bounds;
    return finished;
  }

  /** The lowest offset that is not finished. */
  get first(): number {
    return this.#bounds[0] as number;
  }

  /** No offset from here on is finished. */
  get end(): number {
    return this.#bounds[this.#bounds.length - 1] as number;
  }

  has(offset: number): boolean {
    return offset < this.end && this.#boundsUpTo(offset) % 2 === 0;
  }

  /** `to` is not included. Adding an offset twice changes nothing. */
  add(from: number, to: number): void {
    if (from >= to) return;
    const before = this.#boundsUpTo(from - 1);
    const through = this.#boundsUpTo(to);
    // An odd count means that the neighbour on that side is unfinished, so that a bound is needed there.
    const bounds = [...(before % 2 === 1 ? [from] : []), ...(through % 2 === 1 ? [to] : [])];
    this.#bounds.splice(before, through - before, ...bounds);
  }

  /** Makes every offset from `end` on unfinished. */
  truncate(end: number): void {
    this.#bounds.length = this.#boundsUpTo(end - 1);
    if (this.#bounds.length % 2 === 0) this.#bounds.push(end);
  }

  /** `to` is not included. */
  countUnfinished(from: number, to: number): number {
    let count = 0;
    for (let at = 0; at < this.#bounds.length; at += 2) {
      const start = Math.max(from, this.#bounds[at] as number);
      count += Math.max(0, Math.min(to, this.#bounds[at + 1] ?? to) - start);
    }
    return count;
  }

  toMetadata(maxLength: number): string {
    let runs = this.#bounds.slice(1, MAX_BOUNDS + 1).map((bound, at) => bound - (this.#bounds[at] as number));
    while (runs.length > 0) {
      const plain = prefixFor(this.first) + runs.join();
      if (plain.length <= maxLength) return plain;
      const deflated = DEFLATED + deflate(plain);
      if (deflated.length <= maxLength) return deflated;
      const fitting = (0.95 * maxLength) / deflated.length;
      runs = runs.slice(0, 2 * Math.floor((fitting * runs.length) / 2));
    }
    return '';
  }

  /** How many bounds are at `offset` or below. */
  #boundsUpTo(offset: number): number {
    let low = 0;
    for (let high = this.#bounds.length; low < high;) {
      const middle = (low + high) >>> 1;
      if ((this.#bounds[middle] as number) <= offset) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}

function prefixFor(first: number): string {
  return `millrace:${first}:`;
}

function readRuns(first: number, metadata: string): number[] {
  const text = metadata.startsWith(DEFLATED) ? inflate(metadata.slice(DEFLATED.length)) : metadata;
  const prefix = prefixFor(first);
  const runs = text.startsWith(prefix) ? text.slice(prefix.length).split(',') : [];
  return runs.every((run) => /^\d+$/.test(run)) ? runs.map(Number) : [];
}

function deflate(text: string): string {
  return process.getBuiltinModule('node:zlib').deflateRawSync(text).toString('base64');
}

function inflate(base64: string): string {
  const { inflateRawSync } = process.getBuiltinModule('node:zlib');
  try {
    return inflateRawSync(Buffer.from(base64, 'base64'), { maxOutputLength: MAX_INFLATED_BYTES }).toString();
  } catch {
    // It is another client's, and only starts like ours.
    return '';
  }
}
