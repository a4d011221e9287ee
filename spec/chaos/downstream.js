import { setTimeout as sleep } from 'node:timers/promises';
import { nextTurn, work } from '../support/waiting.js';

export class ChaosError extends Error {}

/** The service that listeners call. It is slow, flaky, and at times down or hung. */
export class Downstream {
  /** Once set, nothing misbehaves any more. */
  isCalm = false;
  #downUntil = 0;
  #hungUntil = 0;

  failFor(ms) {
    this.#downUntil = performance.now() + ms;
  }

  hangFor(ms) {
    this.#hungUntil = performance.now() + ms;
  }

  /** A promise for the time that a call takes, or nothing for one that ends at once. `signal` cuts a hang short. */
  delay(random, signal) {
    if (this.isCalm) return undefined;
    const hungMs = this.#hungUntil - performance.now();
    if (hungMs > 0) return sleep(hungMs, undefined, { signal });
    if (random.chance(0.5)) return undefined;
    return random.chance(0.9) ? nextTurn() : work(random.between(1, 12));
  }

  /** Takes all the messages, or throws and takes none. */
  write(random, messages) {
    if (this.isCalm) return;
    if (performance.now() < this.#downUntil) throw new ChaosError('down');
    if (messages.some(({ properties }) => properties.poison)) throw new ChaosError('poison');
    if (random.chance(0.1)) throw new ChaosError(random.pick('flaky', 'flaky', 'busy', 'invalid'));
  }
}
