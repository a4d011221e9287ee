// Pulsar has no nack, only a request to deliver whole entries again at once. So each nack waits out its delay here.
// - An entry goes back through the broker, to any consumer, only if all its messages were nacked with one delay.
// - Otherwise the session hands the nacked message out again itself, so that its neighbours do not run twice.
//   It stays unacked on the broker all the while, and returns from there if the link ends.
import type { Link } from '../../../../seam/link.js';
import { MinHeap } from '../../../../support/min-heap.js';
import { type Place, placeOf } from '../ids.js';
import type { BinaryDelivery } from './delivery.js';
import type { Entry } from './entry.js';

export interface NackOutcomes {
  redeliver(entries: readonly Place[]): void;
  returned(deliveries: readonly BinaryDelivery[]): void;
}

/** Holds a delivery or places, or nothing once its whole entry has taken its place. */
interface Waiting {
  readonly dueAt: number;
  readonly delayMs: number;
  delivery?: BinaryDelivery | undefined;
  readonly places?: readonly Place[];
}

export class Nacks {
  readonly #link: Link;
  readonly #outcomes: NackOutcomes;
  readonly #canRedeliver: boolean;
  readonly #waiting = new MinHeap<Waiting>(({ dueAt }) => dueAt);
  readonly #byEntry = new WeakMap<Entry, Waiting[]>();
  #timer: { readonly dueAt: number; readonly cancel: () => void } | undefined;
  #bytes = 0;

  /** `canRedeliver` is false where the broker keeps no messages. */
  constructor(link: Link, outcomes: NackOutcomes, canRedeliver: boolean) {
    this.#link = link;
    this.#outcomes = outcomes;
    this.#canRedeliver = canRedeliver;
  }

  /** Of the payloads that wait here. */
  get bytes(): number {
    return this.#bytes;
  }

  add(delivery: BinaryDelivery, delayMs: number): void {
    const { entry } = delivery;
    const dueAt = performance.now() + delayMs;
    const own: Waiting = { dueAt, delayMs, delivery };
    const fellows = this.#byEntry.get(entry) ?? [];
    entry.hasDiverged ||= !this.#canRedeliver || (fellows[0] ?? own).delayMs !== delayMs;
    if (!entry.hasDiverged && fellows.length + 1 === (entry.ackSet?.unacked ?? 1)) {
      for (const fellow of fellows) this.#take(fellow);
      this.#waiting.push({ dueAt, delayMs, places: entry.chunks ?? [placeOf(entry)] });
    } else {
      if (!entry.hasDiverged) this.#byEntry.set(entry, fellows).get(entry)?.push(own);
      this.#bytes += delivery.size;
      this.#waiting.push(own);
    }
    this.#schedule();
  }

  stop(): void {
    this.#timer?.cancel();
  }

  #take(waiting: Waiting): BinaryDelivery | undefined {
    const { delivery } = waiting;
    waiting.delivery = undefined;
    this.#bytes -= delivery?.size ?? 0;
    return delivery;
  }

  #schedule(): void {
    const dueAt = this.#waiting.peek()?.dueAt;
    if (dueAt === undefined || (this.#timer && this.#timer.dueAt <= dueAt)) return;
    this.#timer?.cancel();
    this.#timer = { dueAt, cancel: this.#link.after(dueAt - performance.now(), () => this.#release(dueAt)) };
  }

  #release(dueAt: number): void {
    const now = Math.max(dueAt, performance.now());
    const places: Place[] = [];
    const deliveries: BinaryDelivery[] = [];
    while ((this.#waiting.peek()?.dueAt ?? Infinity) <= now) {
      const waiting = this.#waiting.pop() as Waiting;
      const delivery = this.#take(waiting);
      for (const place of waiting.places ?? []) places.push(place);
      if (!delivery) continue;
      delivery.entry.hasDiverged = true;
      deliveries.push(delivery.again());
    }
    this.#timer = undefined;
    this.#schedule();
    this.#outcomes.redeliver(places);
    this.#outcomes.returned(deliveries);
  }
}
