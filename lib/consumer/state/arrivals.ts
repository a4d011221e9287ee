import type { Delivery, Subscription } from '../../seam/consuming.js';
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
  #obsoleteBefore = 0;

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
    if (this.#resends === 'never') this.#obsoleteBefore = this.#count;
    if (this.#resends !== 'on-reconnect') return false;
    this.#staleBefore = this.#lostBefore = this.#count;
    return true;
  }

  subscriptionMoved(): void {
    this.#staleBefore = this.#obsoleteBefore = this.#count;
  }

  /** A stale message is neither handed out nor retried: the broker sends it again if it is still wanted. */
  isStale({ arrival }: Envelope): boolean {
    return arrival < this.#staleBefore;
  }

  /** Whether the broker can still be told how this delivery ended, and if not, whether that matters. */
  answer({ arrival }: Envelope): 'wanted' | 'lost' | 'obsolete' {
    if (arrival < this.#obsoleteBefore) return 'obsolete';
    return arrival < this.#lostBefore ? 'lost' : 'wanted';
  }
}
