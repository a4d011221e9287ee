// Pulsar's permits count messages only and cannot be taken back, so bytes are judged from the sizes seen so far.

/** Far below the 32 bits in which Pulsar counts. */
const MAX_PERMITS = 2 ** 24;
/** The estimate jumps up to a larger message, and sinks this part of the way to a smaller one. */
const SINK_RATE = 1 / 16;

export class SizeEstimate {
  /** While it is unknown, credit affords one permit at a time. */
  #expected: number | undefined;

  constructor(expected?: number) {
    this.#expected = expected;
  }

  saw(size: number): void {
    const expected = this.#expected ?? size;
    this.#expected = Math.max(size, expected - (expected - size) * SINK_RATE);
  }

  /** How many permits may be out for this credit. However few the bytes, they afford one. */
  permitsFor(messages: number, bytes: number): number {
    const fitting = Math.floor(bytes / Math.max(1, this.#expected ?? Infinity));
    return Math.min(messages, Math.max(1, fitting), MAX_PERMITS);
  }
}
