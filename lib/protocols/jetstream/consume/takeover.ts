// The server sends what was handed back before all else. But each pull that it turns away, as it does a rival's bid
// for the pin, moves one of those to the back. No client can prevent that, so the consumer that takes over watches for it.
import type { Link } from '../../../seam/link.js';
import { MillraceError } from '../../../support/errors.js';
import type { StreamDelivery } from './delivery.js';

export class TakeoverWatch {
  readonly #link: Link;
  /** One that comes a second time was nacked here, and has given up its place. */
  readonly #seen = new Set<number>();
  #highest = 0;

  constructor(link: Link) {
    this.#link = link;
  }

  /** False once there is nothing more to watch for. */
  see(delivery: StreamDelivery): boolean {
    const { sequence } = delivery;
    if (delivery.redeliveryCount() === 0) return false;
    if (sequence < this.#highest && !this.#seen.has(sequence)) {
      const what = `On taking over, message ${delivery.id()} came after later ones`;
      this.#link.warn(new MillraceError('INVALID_STATE', `${what}. The order of a key may break`));
      return false;
    }
    this.#seen.add(sequence);
    this.#highest = Math.max(this.#highest, sequence);
    return true;
  }
}
