// Turns the core's credit into permits, which count messages only and cannot be taken back.
// - Permits follow from the balances alone, so what an entry cost beyond the messages it gave is asked for again.
// - The permits out never exceed the balance of messages. Bytes are judged from the sizes seen so far.
import { SizeEstimate } from '../../size-estimate.js';

const MAX_FLOW = 2 ** 31 - 1;

export class Permits {
  readonly #sizes: SizeEstimate;
  #messages = 0;
  #bytes = 0;
  /** Below zero when a batch overdrew them. */
  #out = 0;

  constructor(expectedSize?: number) {
    this.#sizes = new SizeEstimate(expectedSize);
  }

  get hasCredit(): boolean {
    return this.#messages > 0 && this.#bytes > 0;
  }

  /** Whether the broker is free to send. */
  get areOut(): boolean {
    return this.#out > 0;
  }

  grant(messages: number, bytes: number): void {
    this.#messages += messages;
    this.#bytes += bytes;
  }

  /** The broker took `cost` permits for an entry of this many bytes. */
  used(cost: number, bytes: number): void {
    this.#sizes.saw(bytes / Math.max(1, cost));
    this.#out -= cost;
  }

  /** Permits start at 0 on every attach. */
  forfeit(): void {
    this.#out = 0;
  }

  lowerTo(permitsOut: number): void {
    this.#out = Math.min(this.#out, permitsOut);
  }

  /** How many to send now, which is none until half are used. `heldBytes` are kept outside the core's queue. */
  topUp(heldBytes: number): number {
    if (!this.hasCredit) return 0;
    const wanted = this.#sizes.permitsFor(this.#messages, this.#bytes - heldBytes);
    const count = Math.min(wanted - this.#out, MAX_FLOW);
    if (count < this.#out) return 0;
    this.#out += count;
    return count;
  }
}
