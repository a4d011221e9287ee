import { type Deferred, deferred, within } from './promises.js';

/** The time left for some work. It can be cut short while the work is waited for. */
export class Countdown {
  #endsAt: number;
  #shortened: Deferred<undefined> | undefined;

  constructor(timeoutMs: number) {
    this.#endsAt = performance.now() + timeoutMs;
  }

  /** Below zero once it has run out. */
  get leftMs(): number {
    return this.#endsAt - performance.now();
  }

  /** Does nothing if less than that is left. */
  shorten(timeoutMs: number): void {
    this.#endsAt = Math.min(this.#endsAt, performance.now() + timeoutMs);
    this.#shortened?.resolve(undefined);
    this.#shortened = undefined;
  }

  /** Resolves true when `work` does, or false `extraMs` after the time has run out. Rejects if `work` does. */
  async allows(work: Promise<unknown>, extraMs = 0): Promise<boolean> {
    const done = work.then(() => true);
    for (;;) {
      const doneOrShortened = Promise.race([done, (this.#shortened ??= deferred()).promise]);
      const outcome = await within(this.leftMs + extraMs, doneOrShortened, () => false);
      if (outcome !== undefined) return outcome;
    }
  }
}
