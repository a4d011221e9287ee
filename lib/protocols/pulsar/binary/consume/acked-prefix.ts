// A compacted read leaves out entries, which would stay unacked for ever and hold the subscription's place back.
// A cumulative ack clears them. It is safe up to the last entry before which all that was received is acked.
import { Deque } from '../../../../support/deque.js';
import { type Place, placeOf } from '../ids.js';
import type { Acked } from '../wire/ack.js';

const keyOf = ({ ledgerId, entryId }: Place): string => `${ledgerId}:${entryId}`;

export class AckedPrefix {
  readonly #received = new Deque<Place>();
  readonly #unacked = new Set<string>();

  received(entry: Place): void {
    this.#received.push(placeOf(entry));
    this.#unacked.add(keyOf(entry));
  }

  /** Gives the prefix's new end, if these acks have moved it. */
  advance(entries: readonly Acked[]): Place | undefined {
    for (const entry of entries) if (!entry.ackSet?.unacked) this.#unacked.delete(keyOf(entry));
    let end: Place | undefined;
    while (this.#received.length > 0 && !this.#unacked.has(keyOf(this.#received.peek() as Place))) {
      end = this.#received.shift();
    }
    return end;
  }

  clear(): void {
    this.#received.take();
    this.#unacked.clear();
  }
}
