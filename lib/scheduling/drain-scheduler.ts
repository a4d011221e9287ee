import type { Executor } from './serial-executor.js';

const IDLE = 0;
const SCHEDULED = 1;
const TRIGGERED_AGAIN = 2;

/**
 * Turns any number of notifications into at most one queued or running drain, plus one follow-up.
 * A race may cost an empty drain. It never costs a notification.
 *
 * | State           | On trigger              | When the drain ends     |
 * | idle            | scheduled; submit       |                         |
 * | scheduled       | triggered-again         | idle                    |
 * | triggered-again | stays                   | idle, then trigger      |
 */
export class DrainScheduler {
  readonly #state = new Int32Array(1);
  readonly #executor: Executor;
  readonly #drain: () => void;

  constructor(executor: Executor, drain: () => void) {
    this.#executor = executor;
    this.#drain = drain;
  }

  /** Makes sure that a drain starts after this call. Throws if the executor refuses the task. */
  trigger(): void {
    // A plain read spares a burst the cost of an atomic for each notification.
    if (this.#state[0] !== TRIGGERED_AGAIN) this.#advance();
  }

  #advance(): void {
    const seen = this.#state[0] as number;
    if (Atomics.compareExchange(this.#state, 0, seen, seen === IDLE ? SCHEDULED : TRIGGERED_AGAIN) !== seen) {
      this.trigger();
    } else if (seen === IDLE) {
      this.#submit();
    }
  }

  #submit(): void {
    try {
      this.#executor.execute(this.#task);
    } catch (error) {
      Atomics.store(this.#state, 0, IDLE);
      throw error;
    }
  }

  readonly #task = (): void => {
    try {
      this.#drain();
    } finally {
      // The follow-up goes to the executor's tail: the arrival behind the notification may be a task
      // queued after this one, which draining again on the spot would miss.
      // One step down does both moves of the table: to idle, or through idle to scheduled.
      if (Atomics.sub(this.#state, 0, 1) === TRIGGERED_AGAIN) this.#submit();
    }
  };
}
