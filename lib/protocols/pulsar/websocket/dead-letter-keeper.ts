// Makes sure that a dead-letter topic has a subscription, since Pulsar discards what none is waiting for.
// The topic can be deleted and created again without the socket hearing of it. So a letter counts as stored only
// once the subscription is known to have existed after it was written; a new one starts at the earliest message.
import type { Link } from '../../../seam/link.js';
import type { Outgoing } from '../../../seam/publishing.js';
import { toMillraceError } from '../../../support/errors.js';
import type { Admin } from '../admin.js';
import { positionOf } from '../message-id.js';
import { DEAD_LETTER_SUBSCRIPTION, type Topic } from '../names.js';
import { TopicSocket } from './topic-socket.js';

export type OnWritten = (message: Outgoing, id: string) => void;

export class DeadLetterKeeper {
  readonly #topic: Topic;
  /** Without the admin API only a ledger's first letter is checked. A topic that is made anew has new ledgers. */
  readonly #keptLedgers = new Set<bigint | undefined>();
  #hasAdmin = false;
  /** The last link ended because someone is reading the subscription, which shows that it exists. */
  #wasBusy = false;

  constructor(topic: Topic) {
    this.#topic = topic;
  }

  /** Resolves with what to do with each of this link's receipts. */
  async open(link: Link, admin: Admin): Promise<OnWritten> {
    let checking: Parameters<OnWritten>[] = [];
    const waiting: Parameters<OnWritten>[] = [];
    const confirm = (): void => {
      for (const [message, id] of checking.splice(0)) {
        if (!this.#hasAdmin) this.#keptLedgers.add(positionOf(id)?.ledgerId);
        message.stored(id);
      }
    };
    const check = async (): Promise<void> => {
      while ((checking = waiting.splice(0)).length > 0) {
        await this.#subscribe(link, admin);
        confirm();
      }
    };

    const wasBusy = this.#wasBusy;
    link.onEnd(({ code }) => {
      this.#wasBusy = code === 'SUBSCRIPTION_BUSY';
      if (this.#wasBusy) confirm();
    });
    if (!wasBusy) await this.#subscribe(link, admin);
    return (message, id) => {
      if (this.#keptLedgers.has(positionOf(id)?.ledgerId)) {
        message.stored(id);
      } else if (waiting.push([message, id]) === 1 && checking.length === 0) {
        check().catch((error: unknown) =>
          link.fail(toMillraceError(error, 'CONNECTION_FAILED', 'Could not keep dead letters')),
        );
      }
    };
  }

  /** The admin API goes first, because it works whoever is reading the dead letters, and takes none from them. */
  async #subscribe(link: Link, admin: Admin): Promise<void> {
    const topic = this.#topic;
    this.#hasAdmin =
      (await admin.ifPrompt(admin.createSubscription(topic, DEAD_LETTER_SUBSCRIPTION))) !== undefined;
    if (this.#hasAdmin) return;
    await link.renewToken();
    const query = {
      subscriptionType: 'Shared',
      subscriptionInitialPosition: 'Earliest',
      receiverQueueSize: 1,
    };
    const socket = new TopicSocket(link, { topic, subscription: DEAD_LETTER_SUBSCRIPTION, query });
    await socket.ready();
    await socket.close();
  }
}
