// The deliveries from one durable that this consumer has and has not settled.
// - `#list` has them all in arrival order, among settled ones that are swept out once they are the majority.
// - A copy cannot have a sequence above all earlier ones, so `#index` is built only when redeliveries come.
import type { StreamDelivery } from './delivery.js';

function isHeld({ standing }: StreamDelivery): boolean {
  return standing === 'held' || standing === 'acking';
}

export class HeldDeliveries {
  #list: StreamDelivery[] = [];
  #index: Map<number, StreamDelivery> | undefined;
  #highest = 0;
  #releases = 0;

  /** Holds the delivery, unless it is a copy of one that is held: then gives that one. */
  admit(delivery: StreamDelivery): StreamDelivery | undefined {
    const { sequence } = delivery;
    if (sequence > this.#highest) {
      this.#highest = sequence;
    } else {
      this.#index ??= new Map(this.#list.map((each) => [each.sequence, each]));
      const original = this.#index.get(sequence);
      if (original && isHeld(original)) {
        if (original.publishTime() === delivery.publishTime()) return original;
        // A crash cost the stream its last messages, and their sequences were used again.
        original.standing = 'void';
      }
    }
    this.#list.push(delivery);
    this.#index?.set(sequence, delivery);
    return undefined;
  }

  release(deliveries: readonly StreamDelivery[]): void {
    for (const delivery of deliveries) if (isHeld(delivery)) delivery.standing = 'settled';
    this.#releases += deliveries.length;
    if (this.#releases * 2 >= this.#list.length) this.#sweep();
  }

  all(): readonly StreamDelivery[] {
    this.#sweep();
    return this.#list;
  }

  voidAll(): void {
    for (const delivery of this.#list) delivery.standing = 'void';
    this.#highest = 0;
    this.#sweep();
  }

  #sweep(): void {
    this.#list = this.#list.filter(isHeld);
    this.#index = undefined;
    this.#releases = 0;
  }
}
