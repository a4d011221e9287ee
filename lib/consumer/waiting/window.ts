// The bounds on all that waits, and the credit that keeps it within them.
// - Credit is granted only while it and the waiting messages fit the window.
// - What waits behind a stalled key, or for a retry, has `maxWaitingForKey` places of its own, and only then takes
//   places in the receiver queue. Its bytes always count.
import type { ConsumerSession, SubscriptionSpec } from '../../seam/consuming.js';
import { type Envelope, Room } from '../state/envelope.js';
import { Credit } from './credit.js';

export class Window {
  /** In the receiver queue's line. */
  readonly line = new Room();
  /** Out of the line, for a key that should soon be free, or for a slot. */
  readonly forKey = new Room();
  /** Behind a key that is failing or slow, or behind an open circuit. */
  readonly aside = new Room();
  /** For a retry, or for a write that settles it. */
  readonly retrying = new Room();
  readonly #placesAside: number;
  readonly #messageCredit: Credit<ConsumerSession>;
  readonly #byteCredit: Credit<ConsumerSession>;
  /** No grant is due while the line has more than both of these, which is a quick test for each message that leaves. */
  readonly #dueAt = { messages: 0, bytes: 0 };
  #nackedBytes = 0;
  #isGranting = false;

  constructor(bounds: SubscriptionSpec['window'], placesAside: number) {
    this.#placesAside = placesAside;
    this.#messageCredit = new Credit(bounds.messages);
    this.#byteCredit = new Credit(bounds.bytes);
  }

  /** How many have found no place aside. */
  get overflow(): number {
    return Math.max(0, this.aside.messages + this.retrying.messages - this.#placesAside);
  }

  /** The one way in which a message's count changes. Without a room it counts nowhere. */
  move(envelope: Envelope, to?: Room): void {
    const { room: from, delivery } = envelope;
    envelope.room = to;
    if (to) {
      to.messages++;
      to.bytes += delivery.size;
    }
    if (!from) return;
    from.messages--;
    from.bytes -= delivery.size;
    const { line } = this;
    if (line.messages <= this.#dueAt.messages || line.bytes <= this.#dueAt.bytes) this.#replenish();
  }

  /** Nacks count by their bytes alone, so that a few do not stop a small queue. */
  setNackedBytes(bytes: number): void {
    this.#nackedBytes = bytes;
    this.#replenish();
  }

  startGranting(): void {
    this.#isGranting = true;
    this.#replenish();
  }

  stopGranting(): void {
    this.#isGranting = false;
  }

  divideAmong(sources: number): void {
    this.#messageCredit.divideAmong(sources);
    this.#byteCredit.divideAmong(sources);
    for (const session of this.#messageCredit.holders)
      session.reclaim?.(this.#messageCredit.trim(session), this.#byteCredit.trim(session));
    this.#noteWhenDue();
  }

  attach(session: ConsumerSession): void {
    this.#messageCredit.open(session);
    this.#byteCredit.open(session);
    this.#replenish();
  }

  detach(session: ConsumerSession): void {
    this.#messageCredit.forfeit(session);
    this.#byteCredit.forfeit(session);
    this.#replenish();
  }

  hasCredit(session: ConsumerSession): boolean {
    return this.#messageCredit.isHeldBy(session) && this.#byteCredit.isHeldBy(session);
  }

  /** Takes credit from a session, for messages that it has delivered or will not ask for. */
  spend(session: ConsumerSession, messages: number, bytes: number): void {
    this.#messageCredit.spend(session, messages);
    this.#byteCredit.spend(session, bytes);
    this.#replenish();
  }

  #replenish(): void {
    this.#grantIfDue();
    this.#noteWhenDue();
  }

  /** Call after each change of the credit. */
  #noteWhenDue(): void {
    this.#dueAt.messages = this.#messageCredit.dueAt;
    this.#dueAt.bytes = this.#byteCredit.dueAt;
  }

  #grantIfDue(): void {
    const { line, forKey, aside, retrying } = this;
    if (!this.#isGranting) return;
    const used = line.messages + forKey.messages + this.overflow;
    const usedBytes = line.bytes + forKey.bytes + aside.bytes + retrying.bytes + this.#nackedBytes;
    if (this.#messageCredit.isDue(used, line.messages) || this.#byteCredit.isDue(usedBytes, line.bytes))
      this.#grant(used, usedBytes);
  }

  #grant(used: number, usedBytes: number): void {
    for (const session of new Set([...this.#messageCredit.low, ...this.#byteCredit.low])) {
      const messages = this.#messageCredit.topUp(session, used, session.ready?.());
      const bytes = this.#byteCredit.topUp(session, usedBytes);
      if (messages > 0 || bytes > 0) session.grant(messages, bytes);
    }
  }
}
