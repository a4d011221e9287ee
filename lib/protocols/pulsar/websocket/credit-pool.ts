// Turns the core's credit into permits, which count messages only and cannot be taken back.
// - The permits out on all sockets never exceed the balance of messages.
// - No socket holds more than its share of the window, so an idle topic cannot starve a busy one.
// - Bytes are judged from the sizes seen so far. While both balances last, every socket can get one permit.

export interface PermitHolder {
  readonly permits: number;
  permit(count: number): void;
}

/** Far below the 32 bits in which Pulsar counts. */
const MAX_PERMITS = 2 ** 24;
/** The estimate jumps up to a larger message, and sinks this part of the way to a smaller one. */
const SINK_RATE = 1 / 16;
/** So large that each socket starts with a single permit. */
const UNKNOWN_SIZE = Number.MAX_VALUE;

export class CreditPool {
  readonly #window: { readonly messages: number; readonly bytes: number };
  #holders: readonly PermitHolder[] = [];
  /** Granted and not yet delivered, whether here or out as permits. */
  #messages = 0;
  #bytes = 0;
  #permitsOut = 0;
  #expectedSize = UNKNOWN_SIZE;
  #share = 1;
  #turn = 0;

  constructor(window: { readonly messages: number; readonly bytes: number }) {
    this.#window = window;
  }

  /** Replaces the sockets. The permits that the old ones held return to the pool. */
  serve(holders: readonly PermitHolder[]): void {
    this.#holders = holders;
    this.#permitsOut = 0;
    this.#spread();
  }

  grant(messages: number, bytes: number): void {
    this.#messages += messages;
    this.#bytes += bytes;
    this.#spread();
  }

  /** `holder` has used a permit for a message of `size` bytes. */
  spend(holder: PermitHolder, size: number): void {
    const expected = this.#expectedSize;
    this.#expectedSize =
      size > expected || expected === UNKNOWN_SIZE ? size : expected - (expected - size) * SINK_RATE;
    this.#messages--;
    this.#permitsOut--;
    this.#bytes -= size;
    if (this.#messages > this.#permitsOut && holder.permits <= this.#share / 2) this.#spread();
  }

  #spread(): void {
    const holders = this.#holders;
    if (this.#bytes <= 0 || holders.length === 0) return;
    const size = Math.max(1, this.#expectedSize);
    const window = Math.min(this.#window.messages, this.#window.bytes / size, MAX_PERMITS);
    this.#share = Math.max(1, Math.floor(window / holders.length));
    // Whoever is served goes to the back, so that busy topics take turns at scarce credit.
    const first = this.#turn;
    for (let step = 0; step < holders.length; step++) {
      const at = (first + step) % holders.length;
      const holder = holders[at] as PermitHolder;
      const affordable = Math.max(Math.floor(this.#bytes / size) - this.#permitsOut, 1 - holder.permits);
      const count = Math.min(this.#share - holder.permits, this.#messages - this.#permitsOut, affordable);
      if (count <= 0) continue;
      this.#permitsOut += count;
      this.#turn = at + 1;
      holder.permit(count);
    }
  }
}
