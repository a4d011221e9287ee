// Turns a source's credit into permits, which count messages only and cannot be taken back.
// - The permits out never exceed the balance of messages.
// - Bytes are judged from the sizes seen so far. While both balances last, at least one permit is out.

export interface PermitHolder {
  readonly permits: number;
  permit(count: number): void;
}

/** Far below the 32 bits in which Pulsar counts. */
const MAX_PERMITS = 2 ** 24;
/** The estimate jumps up to a larger message, and sinks this part of the way to a smaller one. */
const SINK_RATE = 1 / 16;
/** So large that a socket starts with a single permit. */
const UNKNOWN_SIZE = Number.MAX_VALUE;

export class Permits {
  #holder: PermitHolder | undefined;
  /** Granted and not yet delivered, whether here or out as permits. */
  #messages = 0;
  #bytes = 0;
  #expectedSize = UNKNOWN_SIZE;

  /** Replaces the socket. The permits that the old one held can be given again. */
  serve(holder: PermitHolder | undefined): void {
    this.#holder = holder;
    this.#topUp(1);
  }

  grant(messages: number, bytes: number): void {
    this.#messages += messages;
    this.#bytes += bytes;
    this.#topUp(1);
  }

  /** A permit has brought a message of `size` bytes. */
  spend(size: number): void {
    const expected = this.#expectedSize;
    this.#expectedSize =
      size > expected || expected === UNKNOWN_SIZE ? size : expected - (expected - size) * SINK_RATE;
    this.#messages--;
    this.#bytes -= size;
    this.#topUp(1 / 2);
  }

  /** A permit has brought a message that was skipped, and so cost no credit. */
  spendNothing(size: number): void {
    this.#messages++;
    this.#bytes += size;
    this.spend(size);
  }

  /** Only if at most this part of what the credit affords is out, so that a permit is not sent for each message. */
  #topUp(threshold: number): void {
    const holder = this.#holder;
    if (!holder || this.#bytes <= 0) return;
    const fitting = Math.max(1, Math.floor(this.#bytes / Math.max(1, this.#expectedSize)));
    const affordable = Math.min(this.#messages, fitting, MAX_PERMITS);
    if (holder.permits < affordable && holder.permits <= affordable * threshold) {
      holder.permit(affordable - holder.permits);
    }
  }
}
