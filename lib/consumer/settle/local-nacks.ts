import type { ReceiverQueue } from '../receive/receiver-queue.js';
import type { Envelope } from '../state/envelope.js';

/** So that many small messages cannot be held without bound. */
const MIN_WEIGHT_BYTES = 1024;

/**
 * Redelivers nacked messages where the broker cannot. While they wait they count against the queue's bytes
 * and not its size, so that a few nacks do not stop a small queue.
 */
export class LocalNacks {
  readonly #queue: ReceiverQueue;
  readonly #arriving: () => void;
  readonly #waiting = new Set<Envelope>();

  constructor(queue: ReceiverQueue, arriving: () => void) {
    this.#queue = queue;
    this.#arriving = arriving;
  }

  get size(): number {
    return this.#waiting.size;
  }

  add(nacked: Envelope, delayMs: number): void {
    if (nacked.isStale) return;
    const again = nacked.redelivered();
    this.#waiting.add(again);
    this.#queue.reserveBytes(weight(again));
    again.startTimer(delayMs, () => {
      this.#arriving();
      this.#queue.append(again);
      this.#remove(again);
    });
  }

  take(matches: (envelope: Envelope) => boolean): Envelope[] {
    const taken = [...this.#waiting].filter(matches);
    for (const envelope of taken) this.#remove(envelope);
    return taken;
  }

  #remove(envelope: Envelope): void {
    envelope.cancelTimer();
    this.#waiting.delete(envelope);
    this.#queue.reserveBytes(-weight(envelope));
  }
}

function weight({ delivery }: Envelope): number {
  return Math.max(delivery.size, MIN_WEIGHT_BYTES);
}
