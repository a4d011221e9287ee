// Moves a message from hand-over to its one settlement.
// - The first settlement of a delivery wins.
// - A message is retired, giving up its room and key, once it is settled and no call on it is running.
// - A dead letter's original is acked only after the broker has stored the copy.
import { MillraceError } from '../../support/errors.js';
import type { AckQueue } from './ack-queue.js';
import type { DeadLetters } from './dead-letters.js';
import type { Envelope } from '../state/envelope.js';
import type { LocalNacks } from './local-nacks.js';
import type { Message } from '../message.js';
import type { Parts } from '../parts.js';
import { type MessageOwner, ReceivedMessage } from '../state/received-message.js';

/** Where settlements go. */
export interface Outlets {
  readonly acks: AckQueue;
  readonly localNacks: LocalNacks;
  readonly deadLetters: DeadLetters | undefined;
}

export class Settler implements MessageOwner {
  readonly #parts: Parts;
  readonly #outlets: Outlets;
  #closed = false;

  constructor(parts: Parts, outlets: Outlets) {
    this.#parts = parts;
    this.#outlets = outlets;
  }

  messageOf(envelope: Envelope): Message<unknown> {
    return (envelope.message ??= new ReceivedMessage(envelope, 1, this));
  }

  /** Starts an attempt at a message that has left the queue, or has waited for its retry. */
  handOut(envelope: Envelope): Message<unknown> {
    const { inHand, slice, settings } = this.#parts;
    if (envelope.stage === 'queued') {
      inHand.add(envelope, slice.recentTime);
    } else {
      envelope.message = new ReceivedMessage(envelope, this.messageOf(envelope).attempt + 1, this);
    }
    envelope.stage = 'in-hand';
    if (settings.ackTimeoutMs > 0) this.#startAckTimeout(envelope);
    return this.messageOf(envelope);
  }

  ack(envelope: Envelope): void {
    if (this.#isOpen(envelope)) this.#acknowledge(envelope, 'settled');
    else if (envelope.stage === 'released') this.#ackTooLate(envelope);
  }

  /** The listener returned. */
  autoAck(envelope: Envelope): void {
    if (envelope.stage === 'in-hand') this.#acknowledge(envelope, 'auto-acked');
    else if (envelope.stage === 'released') this.#ackTooLate(envelope);
  }

  ackThrough(last: Envelope): void {
    for (const envelope of this.#parts.inHand.list(last.turn - 1)) {
      if (envelope.stage === 'in-hand' && !envelope.running) this.ack(envelope);
    }
    this.ack(last);
  }

  nack(envelope: Envelope, delayMs?: number): void {
    if (!this.#isOpen(envelope)) return;
    const limit = this.#parts.settings.deadLetter?.maxRedeliverCount;
    if (limit === undefined || envelope.redeliveryCount < limit) this.#sendBack(envelope, delayMs);
    else this.giveUp(envelope, `It was nacked after ${envelope.redeliveryCount} redeliveries`);
  }

  deadLetter(envelope: Envelope, reason: string): void {
    if (!this.#outlets.deadLetters) {
      throw new MillraceError(
        'INVALID_STATE',
        'message.deadLetter() needs the deadLetter option of subscribe()',
      );
    }
    if (this.#isOpen(envelope)) this.giveUp(envelope, reason);
  }

  /** Disposes of the head of the queue without handing it out. */
  reject(head: Envelope, error: MillraceError): void {
    const { queue, inHand, slice, reporter } = this.#parts;
    // The user's code that refused it may have moved it. It is then refused again when its turn comes.
    if (queue.peek() !== head) return;
    queue.setAside();
    inHand.add(head, slice.recentTime);
    const message = this.messageOf(head);
    this.giveUp(head, error.message);
    if (!this.#outlets.deadLetters) reporter.warn(error, message);
  }

  /** Dead-letters an unsettled message, or nacks it if there is no dead-letter topic or it is stale. */
  giveUp(envelope: Envelope, reason: string): void {
    const { deadLetters } = this.#outlets;
    if (deadLetters && !this.#parts.arrivals.isStale(envelope))
      void this.#deadLetter(envelope, reason, deadLetters);
    else this.#sendBack(envelope);
  }

  retire(envelope: Envelope): void {
    const { inHand, queue, keys } = this.#parts;
    queue.vacate(envelope);
    keys.release(envelope);
    inHand.remove(envelope);
    // The envelope lives on until its ack is confirmed, and need not keep these alive.
    envelope.message = undefined;
  }

  /** Lets go of a stale message on which no call is running. Whoever still has it may settle it, in vain. */
  drop(envelope: Envelope): void {
    envelope.cancelTimer();
    envelope.stage = 'in-hand';
    this.retire(envelope);
  }

  /** Takes no more settlements, and returns the messages in hand that have none. */
  close(): Envelope[] {
    this.#closed = true;
    const all = this.#parts.inHand.list();
    const unsettled = all.filter(({ stage }) => stage !== 'settled' && stage !== 'auto-acked');
    for (const envelope of unsettled) {
      envelope.cancelTimer();
      envelope.stage = 'released';
    }
    for (const envelope of all) this.retire(envelope);
    return unsettled;
  }

  #isOpen(envelope: Envelope): boolean {
    if (envelope.stage === 'in-hand' || envelope.stage === 'retrying') {
      // A dropped message was not in hand to be released with the rest.
      if (this.#closed) envelope.stage = 'released';
      return !this.#closed;
    }
    if (envelope.stage === 'auto-acked') {
      this.#warnOfMistake(
        'A message was settled after its listener had returned, which acked it. To settle later, set autoAck: false',
      );
    }
    return false;
  }

  #ackTooLate(envelope: Envelope): void {
    envelope.stage = 'settled';
    this.#parts.counters.lostAcks++;
    this.#warnOfMistake(
      'An ack came after the consumer had closed, so its message will come again. ' +
        'Close with waitForUnsettled: true, or with a longer timeoutMs',
    );
  }

  #warnOfMistake(advice: string): void {
    this.#parts.reporter.warnOnce(new MillraceError('INVALID_STATE', advice));
  }

  #acknowledge(envelope: Envelope, stage: 'settled' | 'auto-acked'): void {
    this.#parts.counters.acked++;
    this.#outlets.acks.add(envelope);
    this.#conclude(envelope, stage);
  }

  #sendBack(envelope: Envelope, delayMs = this.#parts.settings.nackDelayMs): void {
    this.#parts.counters.nacked++;
    envelope.nackDelayMs = delayMs;
    if (this.#parts.subscription.takesNacks) this.#outlets.acks.add(envelope);
    else this.#outlets.localNacks.add(envelope, delayMs);
    this.#conclude(envelope, 'settled');
  }

  #conclude(envelope: Envelope, stage: 'settled' | 'auto-acked'): void {
    envelope.stage = stage;
    envelope.cancelTimer();
    if (envelope.running) return;
    if (envelope.heldKey !== undefined) this.#parts.wake();
    this.retire(envelope);
  }

  async #deadLetter(envelope: Envelope, reason: string, deadLetters: DeadLetters): Promise<void> {
    const { queue, inHand, arrivals, counters, reporter } = this.#parts;
    const message = this.messageOf(envelope);
    envelope.stage = 'dead-lettering';
    envelope.cancelTimer();
    queue.reserve(envelope);
    const outcome = await deadLetters.write(envelope, reason);
    if (this.#closed) return;
    if (outcome === 'stored') {
      counters.deadLettered++;
      this.#outlets.acks.add(envelope);
      this.#conclude(envelope, 'settled');
      reporter.deadLettered(message, reason);
    } else if (outcome === 'never') {
      this.#sendBack(envelope);
    } else if (arrivals.isStale(envelope)) {
      this.#conclude(envelope, 'settled');
    } else {
      // The consumer is closing, and will hand it back.
      envelope.stage = 'retrying';
      inHand.changed();
    }
  }

  #startAckTimeout(envelope: Envelope): void {
    const { settings, reporter } = this.#parts;
    const message = this.messageOf(envelope);
    envelope.timer = setTimeout(() => {
      const error = new MillraceError(
        'TIMEOUT',
        `Message ${envelope.delivery.id()} was not settled within ackTimeoutMs (${settings.ackTimeoutMs})`,
      );
      this.nack(envelope);
      ReceivedMessage.abort(message, error);
      reporter.warn(error, message);
    }, settings.ackTimeoutMs);
  }
}
