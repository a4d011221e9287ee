import { Deque } from '../../support/deque.js';
import { MinHeap } from '../../support/min-heap.js';
import type { Envelope } from '../state/envelope.js';

/** Each order key has at most one holder. The key's other messages wait behind it in arrival order. */
export class KeyOrder {
  /** Messages that need only a free slot: those that were passed a key, and retries that are due. */
  readonly ready = new MinHeap<Envelope>((envelope) => envelope.arrival);
  readonly #waiting = new Map<string, Deque<Envelope> | undefined>();

  get anyHeld(): boolean {
    return this.#waiting.size > 0;
  }

  /** False if the key is taken: the message then turns up in `ready` when its turn comes. */
  claim(envelope: Envelope, key: string | undefined): boolean {
    if (key === undefined) return true;
    if (!this.#waiting.has(key)) {
      this.#waiting.set(key, undefined);
      envelope.heldKey = key;
      return true;
    }
    let line = this.#waiting.get(key);
    if (!line) this.#waiting.set(key, (line = new Deque()));
    line.push(envelope);
    return false;
  }

  release(envelope: Envelope): void {
    const key = envelope.heldKey;
    if (key === undefined) return;
    envelope.heldKey = undefined;
    const next = this.#waiting.get(key)?.shift();
    if (next) {
      next.heldKey = key;
      this.ready.push(next);
    } else {
      this.#waiting.delete(key);
    }
  }

  /** Forgets all that waits for a key or a slot, and returns those of them that never started. */
  clear(): Envelope[] {
    const behind = Array.from(this.#waiting.values(), (line) => line?.take() ?? []).flat();
    const successors = this.ready.takeAll().filter(({ stage }) => stage === 'queued');
    for (const next of successors) this.release(next);
    return successors.concat(behind);
  }
}
