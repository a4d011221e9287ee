// Millrace batches the sends of one turn of the event loop. For batchingMaxPublishDelayMs they wait here, in
// order, and are then passed on in one turn.
import type { Timer } from '../support/promises.js';

export interface BatchBounds {
  readonly maxMessages: number;
  readonly maxBytes: number;
  /** Missing if sends do not wait. */
  readonly maxDelayMs: number | undefined;
}

export class Linger {
  readonly #bounds: BatchBounds;
  #waiting: (() => void)[] = [];
  #bytes = 0;
  #timer: Timer | undefined;

  constructor(bounds: BatchBounds) {
    this.#bounds = bounds;
  }

  /** Calls `send` once the batch is full or due. */
  add<T>(bytes: number, send: () => Promise<T>): Promise<T> {
    const { maxMessages, maxBytes, maxDelayMs } = this.#bounds;
    return new Promise((resolve) => {
      this.#waiting.push(() => resolve(send()));
      this.#bytes += bytes;
      if (this.#waiting.length >= maxMessages || this.#bytes >= maxBytes) this.release();
      else this.#timer ??= setTimeout(this.release, maxDelayMs);
    });
  }

  readonly release = (): void => {
    const waiting = this.#waiting;
    clearTimeout(this.#timer);
    this.#timer = undefined;
    this.#waiting = [];
    this.#bytes = 0;
    for (const send of waiting) send();
  };
}
