// Pulsar's WebSocket service can stop delivering and still answer probes: at a message with a null value, at one
// that it cannot decrypt, when its own consumer is closed, and at the broker's limit of unacked messages.
// Only the broker's statistics show it.
// - Only a socket that is owed messages is judged.
// - One look may catch a message in transit. A verdict takes two in a row, with no delivery between them.
// - A new socket is tried only where it could help. Otherwise the messages are reported as withheld.
import type { DeliverySink, SubscriptionType } from '../../../seam/consuming.js';
import type { Link } from '../../../seam/link.js';
import { MillraceError, toMillraceError } from '../../../support/errors.js';
import { show } from '../../../support/options.js';
import { type Admin, consumersIn, total } from '../admin.js';
import type { Fields } from '../json.js';
import type { TopicSocket } from './topic-socket.js';

/** While all is well, statistics are fetched at one keep-alive probe in this many. */
const PROBES_PER_LOOK = 4;
/** The wait for a new socket's first look, and for the look that confirms a fault. */
const PROMPT_LOOK_MS = 2000;

const FAULTS = {
  lost: 'the broker no longer lists this consumer. Check that the topic exists',
  unreadable:
    'its WebSocket service cannot pass on a message with a null value, or an encrypted one. ' +
    'Consume this topic over pulsar://, which reads both',
  full:
    "the broker's limit of unacked messages is reached, and nacks that wait count too. " +
    'Shorten nackDelayMs, or raise maxUnackedMessagesPerConsumer and maxUnackedMessagesPerSubscription',
};
type Fault = keyof typeof FAULTS;

export interface Identity {
  readonly subscription: string;
  readonly consumerName: string;
  readonly type: SubscriptionType;
}

export function isShared(type: SubscriptionType): boolean {
  return type === 'Shared' || type === 'KeyShared';
}

export class StallWatch {
  readonly #link: Link;
  readonly #sink: Pick<DeliverySink, 'withheld'>;
  readonly #admin: Admin;
  readonly #socket: TopicSocket;
  readonly #identity: Identity;
  #probes = 0;
  #suspected: Fault | undefined;
  /** The backlog at the last look, while messages are reported as withheld. */
  #withheldBacklog: number | undefined;
  #isLooking = false;
  #isStopped = false;

  constructor(
    link: Link,
    sink: Pick<DeliverySink, 'withheld'>,
    admin: Admin,
    socket: TopicSocket,
    identity: Identity,
  ) {
    this.#link = link;
    this.#sink = sink;
    this.#admin = admin;
    this.#socket = socket;
    this.#identity = identity;
    if (admin.isConfigured) this.#lookSoon();
  }

  /** A message has come, so all is well. */
  clear(): void {
    this.#probes = 0;
    this.#suspect(undefined);
  }

  /** Nothing has come for a keep-alive interval. */
  probed(): void {
    if (this.#probes++ % PROBES_PER_LOOK === 0 || this.#suspected) this.#startLook();
  }

  stop(): void {
    this.#isStopped = true;
    this.clear();
  }

  #lookSoon(): void {
    const { received } = this.#socket;
    this.#link.after(Math.min(PROMPT_LOOK_MS, this.#link.keepAliveMs), () => {
      if (this.#socket.received === received) this.#startLook();
    });
  }

  #startLook(): void {
    if (this.#isStopped || this.#isLooking || this.#socket.permits === 0) return;
    this.#isLooking = true;
    this.#look()
      .catch((error: unknown) =>
        this.#link.warn(toMillraceError(error, 'PROTOCOL_ERROR', "Could not read the topic's statistics")),
      )
      .finally(() => (this.#isLooking = false));
  }

  async #look(): Promise<void> {
    const socket = this.#socket;
    const { received } = socket;
    const isSettled = socket.answered === received;
    const partitions = await this.#admin.ifPrompt(
      this.#admin.statistics(socket.topic, this.#identity.subscription),
    );
    if (!partitions || this.#isStopped) return;
    const fault = this.#diagnose(partitions, isSettled);
    // On a slow link, what the statistics counted may still be on its way.
    if (fault) await socket.sendAndProve([]);
    if (socket.received !== received) return;
    if (fault && fault === this.#suspected) this.#report(fault, total(partitions, 'msgBacklog'));
    else this.#suspect(fault);
  }

  #suspect(fault: Fault | undefined): void {
    this.#suspected = fault;
    if (fault) this.#lookSoon();
    if (this.#withheldBacklog === undefined) return;
    this.#withheldBacklog = undefined;
    this.#sink.withheld(undefined);
  }

  #report(fault: Fault, backlog: number): void {
    const reason = new MillraceError(
      fault === 'full' ? 'LIMIT_EXCEEDED' : 'PROTOCOL_ERROR',
      `Pulsar has stopped delivering ${show(this.#socket.topic.name)}: ${FAULTS[fault]}`,
    );
    // A socket never gets over an unreadable message. A new one meets it first, unless it has gone meanwhile.
    const mayGetFurther = this.#socket.received > 0 || backlog < (this.#withheldBacklog ?? 0);
    if (fault === 'lost' || (fault === 'unreadable' && mayGetFurther)) {
      this.#link.fail(reason);
      return;
    }
    if (this.#withheldBacklog === undefined) this.#sink.withheld({ reason, isDeliberate: false });
    this.#withheldBacklog = backlog;
  }

  #diagnose(partitions: Fields[], isSettled: boolean): Fault | undefined {
    const { consumerName, type } = this.#identity;
    const namesakes = partitions.map((partition) =>
      consumersIn(partition).filter((consumer) => consumer.consumerName === consumerName),
    );
    const ours = namesakes.flat();
    if (ours.length === 0) return 'lost';
    // Replicas that share a consumerName cannot be told apart.
    if (namesakes.some(({ length }) => length > 1)) return undefined;
    const backlog = total(partitions, 'msgBacklog');
    // The broker counts unacked messages on shared subscriptions only.
    const hasMore = isShared(type)
      ? total(ours, 'unackedMessages') > 0
      : total(ours, 'msgOutCounter') > this.#socket.received && backlog > 0;
    if (isSettled && hasMore) return 'unreadable';
    const isFull =
      ours.some((consumer) => consumer.blockedConsumerOnUnackedMsgs === true) ||
      partitions.some((partition) => partition.blockedSubscriptionOnUnackedMsgs === true);
    return isFull ? 'full' : undefined;
  }
}
