import { indexOf, isWhole } from '../payload.js';

/** What every client does with a payload: reads both its ends, and ticks its index off. */
export class Tally {
  #seen;
  #count = 0;
  /** It doubles through the warm-up: a branch first taken as the clock starts would discard optimised code. */
  #milestone = 1;
  #size;
  #warmUp;
  #total;
  #events;

  /** `events` has `warmedUp()`, `finished()` and `failed(error)`. */
  constructor({ size, warmUp, total }, events) {
    // A bit for each message, so that the tally adds next to nothing to the peak memory.
    this.#seen = new Uint8Array(Math.ceil(total / 8));
    this.#size = size;
    this.#warmUp = warmUp;
    this.#total = total;
    this.#events = events;
  }

  read(bytes) {
    const index = indexOf(bytes);
    const bit = 1 << (index & 7);
    if (index < 0 || index >= this.#total || !isWhole(bytes, this.#size)) {
      this.#events.failed(new Error('A payload is not as it was published'));
    } else if (this.#seen[index >> 3] & bit) {
      this.#events.failed(new Error(`Message ${index} was handled twice`));
    } else {
      this.#seen[index >> 3] |= bit;
      const count = ++this.#count;
      if (count === this.#milestone) this.#reached(count);
    }
  }

  #reached(count) {
    if (count === this.#warmUp) this.#events.warmedUp();
    if (count === this.#total) this.#events.finished();
    this.#milestone = count < this.#warmUp ? Math.min(2 * count, this.#warmUp) : this.#total;
  }
}
