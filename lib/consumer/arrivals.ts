import type { Delivery, Subscription } from '../protocol/consuming.js';
import { Envelope } from './envelope.js';

/**
 * Numbers deliveries as they arrive, and remembers where links ended and the subscription moved.
 * That is how an answer to an old delivery never settles a different message.
 */
export class Arrivals {
  readonly #resends: Subscription['resends'];
  #count = 0;
  #staleBefore = 0;
  #lostBefore = 0;
  #mootBefore = 0;

  constructor(resends: Subscription['resends']) {
    this.#resends = resends;
  }

  get count(): number {
    return this.#count;
  }

  enclose(delivery: Delivery): Envelope {
    return new Envelope(delivery, this.#count++);
  }

  /** Returns whether that made every delivery so far stale. */
  linkEnded(): boolean {
    if (this.#resends === 'never') this.#mootBefore = this.#count;
    if (this.#resends !== 'on-reconnect') return false;
    this.#staleBefore = this.#lostBefore = this.#count;
    return true;
  }

  subscriptionMoved(): void {
    this.#staleBefore = this.#mootBefore = this.#count;
  }

  /** A stale message is neither handed out nor retried: the broker sends it again if it is still wanted. */
  isStale({ arrival }: Envelope): boolean {
    return arrival < this.#staleBefore;
  }

  /** Whether the broker can still be told how this delivery ended, and if not, whether that matters. */
  answer({ arrival }: Envelope): 'wanted' | 'lost' | 'moot' {
    if (arrival < this.#mootBefore) return 'moot';
    return arrival < this.#lostBefore ? 'lost' : 'wanted';
  }
}
