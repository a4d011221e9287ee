// Turns a source's credit into permits, which count messages only and cannot be taken back.
// - The permits out never exceed the balance of messages.
// - Bytes are judged from the sizes seen so far. While both balances last, at least one permit is out.
import { SizeEstimate } from '../size-estimate.js';

export interface PermitHolder {
  readonly permits: number;
  permit(count: number): void;
}

export class Permits {
  readonly #sizes = new SizeEstimate();
  #holder: PermitHolder | undefined;
  /** Granted and not yet delivered, whether here or out as permits. */
  #messages = 0;
  #bytes = 0;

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
    this.#sizes.saw(size);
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
    const affordable = this.#sizes.permitsFor(this.#messages, this.#bytes);
    if (holder.permits < affordable && holder.permits <= affordable * threshold) {
      holder.permit(affordable - holder.permits);
    }
  }
}
