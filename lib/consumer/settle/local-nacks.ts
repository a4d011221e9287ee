import { Envelope } from '../state/envelope.js';
import type { Parts } from '../parts.js';

/** So that many small messages cannot be held without bound. */
const MIN_WEIGHT_BYTES = 1024;

/**
 * Redelivers nacked messages where the broker cannot. While they wait they count against the queue's bytes
 * and not its size, so that a few nacks do not stop a small queue.
 */
export class LocalNacks {
  readonly #parts: Parts;
  readonly #waiting = new Set<Envelope>();

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  add(nacked: Envelope, delayMs: number): void {
    const { arrivals, queue, wake } = this.#parts;
    if (arrivals.isStale(nacked)) return;
    const again = new Envelope(nacked.delivery, nacked.arrival, nacked.localRedeliveries + 1);
    this.#waiting.add(again);
    queue.reserveBytes(weight(again));
    again.timer = setTimeout(() => {
      queue.append(again);
      this.#remove(again);
      wake();
    }, delayMs);
  }

  clear(): Envelope[] {
    const all = [...this.#waiting];
    for (const envelope of all) this.#remove(envelope);
    return all;
  }

  #remove(envelope: Envelope): void {
    envelope.cancelTimer();
    this.#waiting.delete(envelope);
    this.#parts.queue.reserveBytes(-weight(envelope));
  }
}

function weight({ delivery }: Envelope): number {
  return Math.max(delivery.size, MIN_WEIGHT_BYTES);
}
