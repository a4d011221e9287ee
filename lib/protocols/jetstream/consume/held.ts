// The deliveries from one durable that this consumer has and has not settled.
// - `#line` has them all in arrival order. Settled ones leave its head at once, and the rest of it once they are the majority.
// - A copy cannot have a sequence above all earlier ones, so `#index` is built only when redeliveries come.
import { Deque } from '../../../support/deque.js';
import type { StreamDelivery } from './delivery.js';

function isHeld({ standing }: StreamDelivery): boolean {
  return standing === 'held' || standing === 'acking';
}

export class HeldDeliveries {
  readonly #line = new Deque<StreamDelivery>();
  #index: Map<number, StreamDelivery> | undefined;
  #highest = 0;
  /** How many in the line are no longer held. */
  #settled = 0;

  /** Holds the delivery, unless it is a copy of one that is held: then gives that one. */
  admit(delivery: StreamDelivery): StreamDelivery | undefined {
    const { sequence } = delivery;
    if (sequence > this.#highest) {
      this.#highest = sequence;
    } else {
      this.#index ??= new Map(this.all().map((each) => [each.sequence, each]));
      const original = this.#index.get(sequence);
      if (original && isHeld(original)) {
        if (original.publishTime() === delivery.publishTime()) return original;
        // A crash cost the stream its last messages, and their sequences were used again.
        original.standing = 'void';
        this.#settled++;
      }
    }
    this.#line.push(delivery);
    this.#index?.set(sequence, delivery);
    return undefined;
  }

  beginAck(deliveries: readonly StreamDelivery[]): void {
    for (const delivery of deliveries) if (delivery.standing === 'held') delivery.standing = 'acking';
  }

  release(deliveries: readonly StreamDelivery[]): void {
    const line = this.#line;
    for (const delivery of deliveries) {
      if (!isHeld(delivery)) continue;
      delivery.standing = 'settled';
      this.#settled++;
    }
    for (let head; (head = line.peek()) && !isHeld(head); line.shift()) {
      this.#settled--;
      if (this.#index?.get(head.sequence) === head) this.#index.delete(head.sequence);
    }
    if (this.#settled * 2 >= line.length) this.all();
  }

  /** Sweeps the line too. */
  all(): readonly StreamDelivery[] {
    const held = this.#line.take().filter(isHeld);
    for (const delivery of held) this.#line.push(delivery);
    this.#index = undefined;
    this.#settled = 0;
    return held;
  }

  /** Those for which no ack is under way. */
  unacked(): readonly StreamDelivery[] {
    return this.all().filter(({ standing }) => standing === 'held');
  }

  voidAll(): void {
    for (const delivery of this.all()) delivery.standing = 'void';
    this.#highest = 0;
    this.all();
  }
}
