// Messages that have arrived and not been handed out, and the credit that keeps them within bounds.
// - Credit is granted only while it, the queued messages and the reserved room fit the window.
// - A message set aside to wait for its key has left the line, and still counts as queued.
import type { ConsumerSession, SubscriptionSpec } from '../../seam/consuming.js';
import { Deque } from '../../support/deque.js';
import { Credit } from './credit.js';
import type { Envelope } from '../state/envelope.js';

export class ReceiverQueue {
  readonly #line = new Deque<Envelope>();
  readonly #messageCredit: Credit;
  readonly #byteCredit: Credit;
  #session: ConsumerSession | undefined;
  #lineBytes = 0;
  #queued = 0;
  #queuedBytes = 0;
  #reserved = 0;
  #reservedBytes = 0;

  constructor(window: SubscriptionSpec['window'], creditShares: number) {
    this.#messageCredit = new Credit(window.messages, creditShares);
    this.#byteCredit = new Credit(window.bytes, creditShares);
  }

  get queued(): number {
    return this.#queued;
  }

  get queuedBytes(): number {
    return this.#queuedBytes;
  }

  startGranting(session: ConsumerSession): void {
    this.#session = session;
    this.#messageCredit.forfeit();
    this.#byteCredit.forfeit();
    this.#replenish();
  }

  stopGranting(): void {
    this.#session = undefined;
  }

  /** Adds a message for which the broker spent credit. */
  accept(envelope: Envelope): void {
    this.#messageCredit.spend(1);
    this.#byteCredit.spend(envelope.delivery.size);
    this.append(envelope);
  }

  append(envelope: Envelope): void {
    this.#line.push(envelope);
    this.#count(envelope);
  }

  /** Undoes a `take`. */
  putBack(envelope: Envelope): void {
    this.#line.unshift(envelope);
    this.#count(envelope);
  }

  peek(): Envelope | undefined {
    return this.#line.peek();
  }

  /** Removes the head of the line and frees its room. */
  take(): void {
    this.vacate(this.#shift());
  }

  /** Removes the head of the line, which keeps its room. */
  setAside(): void {
    this.#shift();
    this.#replenish();
  }

  /** Empties the line. The messages keep their room. */
  setAllAside(): Envelope[] {
    this.#lineBytes = 0;
    return this.#line.take();
  }

  /** Gives room to a message that is not in the line, while it waits for a retry or a dead-letter write. */
  reserve(envelope: Envelope): void {
    this.#uncount(envelope);
    envelope.room = 'reserved';
    this.#reserved++;
    this.#reservedBytes += envelope.delivery.size;
  }

  /** Takes room by size alone, or with a negative amount gives it back. */
  reserveBytes(bytes: number): void {
    this.#reservedBytes += bytes;
    this.#replenish();
  }

  /** Frees the room, if any, of a message that is not in the line. */
  vacate(envelope: Envelope): void {
    if (envelope.room === undefined) return;
    this.#uncount(envelope);
    this.#replenish();
  }

  #shift(): Envelope {
    const envelope = this.#line.shift() as Envelope;
    this.#lineBytes -= envelope.delivery.size;
    return envelope;
  }

  #count(envelope: Envelope): void {
    const { size } = envelope.delivery;
    envelope.room = 'queued';
    this.#queued++;
    this.#queuedBytes += size;
    this.#lineBytes += size;
  }

  #uncount(envelope: Envelope): void {
    if (envelope.room === 'queued') {
      this.#queued--;
      this.#queuedBytes -= envelope.delivery.size;
    } else if (envelope.room === 'reserved') {
      this.#reserved--;
      this.#reservedBytes -= envelope.delivery.size;
    }
    envelope.room = undefined;
  }

  #replenish(): void {
    const used = this.#queued + this.#reserved;
    const usedBytes = this.#queuedBytes + this.#reservedBytes;
    if (
      this.#messageCredit.isDue(used, this.#line.length) ||
      this.#byteCredit.isDue(usedBytes, this.#lineBytes)
    ) {
      this.#session?.grant(this.#messageCredit.topUp(used), this.#byteCredit.topUp(usedBytes));
    }
  }
}
