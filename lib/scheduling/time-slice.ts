import { platform } from '#platform';

const SLICE_MS = 4;
/** Steps that come closer together than this, on average, are too quick to be worth a clock reading each. */
const QUICK_STEP_MS = 0.02;
const MAX_STRIDE = 16;

/**
 * Measures how long work has kept the event loop from timers and sockets. A slice starts at the first step,
 * and ends when the event loop has had a turn.
 */
export class TimeSlice {
  readonly #onRenewed: () => void;
  #running = false;
  #spent = false;
  #startedAt = 0;
  #readAt = 0;
  #stride = 1;
  #stepsUntilReading = 0;

  constructor(onRenewed: () => void) {
    this.#onRenewed = onRenewed;
  }

  /** The time of the last reading: at most a slice, or a few steps, behind `platform.workClock`. */
  get recentTime(): number {
    return this.#readAt;
  }

  /** Call before each step of work. False means stop: `onRenewed` is called when work may go on. */
  allowsStep(): boolean {
    return --this.#stepsUntilReading > 0 || this.#read();
  }

  #read(): boolean {
    this.#stepsUntilReading = 0;
    if (this.#spent) return false;
    const now = platform.workClock();
    if (this.#running) {
      const quick = now - this.#readAt < this.#stride * QUICK_STEP_MS;
      this.#stride = quick ? Math.min(this.#stride * 2, MAX_STRIDE) : 1;
    } else {
      this.#running = true;
      this.#startedAt = now;
      this.#stride = 1;
      platform.nextTurn(this.#renew);
    }
    this.#readAt = now;
    this.#spent = now - this.#startedAt >= SLICE_MS;
    if (!this.#spent) this.#stepsUntilReading = this.#stride;
    return !this.#spent;
  }

  readonly #renew = (): void => {
    this.#running = this.#spent = false;
    this.#stepsUntilReading = 0;
    this.#onRenewed();
  };
}
