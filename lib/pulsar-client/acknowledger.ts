// The add-on acks by id, so it can ack any message at any time: one that was nacked, one that another consumer
// received, one that has yet to arrive. Millrace settles what it has handed out, and the rest goes to the broker by id.
import type { Message as CoreMessage } from '../consumer/message.js';
import { describeError } from '../support/errors.js';
import type { ConsumerSettings } from './consumer-settings.js';
import type { Inbox } from './inbox.js';
import type { Log } from './logging.js';
import { idOf, type IdSource, isAtOrBefore, topicOfId } from './message-id.js';
import { alreadyClosed, failure, Fault, operation } from './results.js';

const DONE = Promise.resolve(null);

export class Acknowledger {
  readonly #inbox: Inbox;
  readonly #settings: ConsumerSettings;
  readonly #log: Log;

  constructor(inbox: Inbox, settings: ConsumerSettings, log: Log) {
    this.#inbox = inbox;
    this.#settings = settings;
    this.#log = log;
  }

  ack(target: IdSource, action: string): Promise<null> {
    if (!this.#inbox.isOpen) return this.#tooLate(action);
    const message = this.#unsettled(target);
    if (!message) return this.#ackById(target, false, action);
    message.ack();
    return DONE;
  }

  ackThrough(target: IdSource, action: string): Promise<null> {
    if (!this.#inbox.isOpen) return this.#tooLate(action);
    if (this.#settings.isShared) {
      const reason = 'Only Exclusive and Failover subscriptions take cumulative acks';
      return Promise.reject(
        failure(action, new Fault('ResultCumulativeAcknowledgementNotAllowedError', reason)),
      );
    }
    const last = this.#unsettled(target);
    const topic = last?.topic ?? topicOfId(target);
    if (topic === undefined && !this.#inbox.hasOneTopic) {
      const reason = 'An id does not tell which of several topics it belongs to. Ack the message itself';
      return Promise.reject(failure(action, new Fault('OperationNotSupported', reason)));
    }
    // Until a message is nacked they are handed out in order, and every earlier one is acked or unsettled.
    const isInOrder = last !== undefined && this.#inbox.core.stats().nacked === 0;
    const covered: CoreMessage[] = [];
    for (const message of this.#inbox.core.unsettled()) {
      if ((topic ?? message.topic) !== message.topic) continue;
      if (isInOrder || isAtOrBefore(message, target)) covered.push(message);
      if (isInOrder && message === last) break;
    }
    for (const message of covered) message.ack();
    return isInOrder ? DONE : this.#ackById(last ?? target, true, action);
  }

  nack(target: IdSource): void {
    this.#unsettled(target)?.nack({ delayMs: this.#settings.nackDelayMs });
  }

  /** The delivery that awaits an answer. After a reconnect or a nack, that may be a later one of the same message. */
  #unsettled(target: IdSource): CoreMessage | undefined {
    if (typeof target !== 'string' && this.#inbox.core.isUnsettled(target)) return target;
    const id = idOf(target);
    for (const message of this.#inbox.core.unsettled()) if (message.id === id) return message;
    return undefined;
  }

  /** The add-on's acks do not reject for a lost connection, so such a failure goes to the log. */
  #ackById(target: IdSource, isCumulative: boolean, action: string): Promise<null> {
    return operation(action, async () => {
      try {
        await this.#inbox.request((session) =>
          session.acknowledgeId(idOf(target), isCumulative, topicOfId(target)),
        );
      } catch (error) {
        this.#warnOfLoss(error);
      }
      return null;
    });
  }

  /** Few programs await an ack, so the rejection is logged too, and does not end the process if nobody handles it. */
  #tooLate(action: string): Promise<null> {
    const refused = Promise.reject(failure(action, alreadyClosed('consumer')));
    refused.catch((error: unknown) => this.#warnOfLoss(error));
    return refused;
  }

  #warnOfLoss(error: unknown): void {
    this.#log.warn(
      `An ack did not reach the broker, so its message will come again: ${describeError(error)}`,
    );
  }
}
