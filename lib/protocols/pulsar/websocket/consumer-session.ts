// A subscription over one link, with a socket for each topic.
// - `#sockets` is empty during a seek. Whatever came on a socket that is no longer there needs no answer.
// - Pulsar has one nack delay for a whole socket, so that is set to its least and each nack waits here.
// - Closing a socket is what hands messages back, those whose nack still waits included.
import type {
  ConsumerSession,
  DeliverySink,
  Nack,
  SeekTarget,
  SubscriptionSpec,
} from '../../../seam/consuming.js';
import type { Link } from '../../../seam/link.js';
import { MillraceError, wrapError } from '../../../support/errors.js';
import { show } from '../../../support/options.js';
import { type Admin, consumersIn } from '../admin.js';
import { CreditPool } from './credit-pool.js';
import type { PulsarDelivery } from './delivery.js';
import { positionOf } from '../message-id.js';
import { type Topic, uniqueName } from '../names.js';
import { planSeek } from './seek.js';
import { StallWatch } from './stall-watch.js';
import { ackFrame, nackFrame, type SocketOwner, TopicSocket, UNSUBSCRIBE } from './topic-socket.js';

export type Delivered = PulsarDelivery<TopicSocket>;

export interface SessionSpec extends Pick<SubscriptionSpec, 'type' | 'window'> {
  readonly topics: readonly Topic[];
  readonly durableName: string | undefined;
  /** Begins the names of a non-durable consumer's cursors. */
  readonly cursorPrefix: string | undefined;
  readonly consumerName: string;
}

/** Pulsar forgets a delivery after an hour, less the time that it took to get here. */
const REMEMBERED_MS = 55 * 60_000;
const MAX_PREFETCH = 1000;

export class PulsarConsumerSession implements ConsumerSession<Delivered>, SocketOwner {
  readonly #link: Link;
  readonly #sink: DeliverySink<Delivered>;
  readonly #admin: Admin;
  readonly #spec: SessionSpec;
  readonly #credit: CreditPool;
  readonly #batchOfOne: Delivered[] = [];
  #sockets: TopicSocket[] = [];
  #stallWatch: StallWatch | undefined;
  #lastSeek: Promise<unknown> = Promise.resolve();
  #stopped = false;

  constructor(link: Link, sink: DeliverySink<Delivered>, admin: Admin, spec: SessionSpec) {
    this.#link = link;
    this.#sink = sink;
    this.#admin = admin;
    this.#spec = spec;
    this.#credit = new CreditPool(spec.window);
  }

  async connect(position: 'Earliest' | 'Latest'): Promise<void> {
    const { topics, durableName, cursorPrefix, consumerName, type, window } = this.#spec;
    const subscription = durableName ?? uniqueName(cursorPrefix);
    const query = {
      subscriptionType: type === 'KeyShared' ? 'Key_Shared' : type,
      subscriptionMode: durableName === undefined ? 'NonDurable' : 'Durable',
      subscriptionInitialPosition: position,
      // The service prefetches this many whatever the permits. With 0 it fails at the first batched message.
      receiverQueueSize: Math.min(MAX_PREFETCH, Math.ceil(window.messages / topics.length)),
      negativeAckRedeliveryDelay: 0,
      consumerName,
    };
    const sockets = topics.map((topic) => new TopicSocket(this.#link, { topic, subscription, query }, this));
    await Promise.all(sockets.map((socket) => socket.ready()));
    this.#sockets = sockets;
    this.#stallWatch = new StallWatch(this.#admin, { subscription, consumerName, type });
    if (!this.#stopped) this.#credit.serve(sockets);
  }

  delivered(delivery: Delivered): void {
    this.#credit.spend(delivery.origin, delivery.size);
    this.#batchOfOne[0] = delivery;
    this.#sink.deliver(this.#batchOfOne);
  }

  silent(socket: TopicSocket): void {
    this.#stallWatch?.check(socket).then(
      (stall) => {
        if (stall && this.#sockets.includes(socket)) this.#link.fail(stall);
      },
      (error: unknown) =>
        this.#link.warn(wrapError('PROTOCOL_ERROR', "Could not read the topic's statistics", error)),
    );
  }

  grant(messages: number, bytes: number): void {
    this.#credit.grant(messages, bytes);
  }

  settle(acks: readonly Delivered[], nacks: readonly Nack<Delivered>[]): Promise<void> {
    for (const [delayMs, due] of groupBy(nacks, (nack) => nack.delayMs)) {
      this.#nackAfter(
        delayMs,
        due.map(({ delivery }) => receiptOf(delivery)),
      );
    }
    return this.#answer(acks, ackFrame);
  }

  seek(target: SeekTarget): Promise<void> {
    const seek = this.#seek(target);
    this.#lastSeek = seek.catch(() => undefined);
    return seek;
  }

  stop(): void {
    this.#stopped = true;
    this.#credit.serve([]);
  }

  leave(): Promise<void> {
    return Promise.resolve();
  }

  async unsubscribe(): Promise<void> {
    const { topics, durableName } = this.#spec;
    if (durableName === undefined) return;
    await this.#lastSeek;
    // Pulsar's own way of refusing is to drop the socket, so ask first.
    const partitions = await Promise.all(
      topics.map(async (topic) => (await this.#admin.statistics(topic, durableName)) ?? []),
    );
    if (partitions.flat().some((partition) => consumersIn(partition).length > 1)) {
      throw new MillraceError(
        'SUBSCRIPTION_BUSY',
        `Subscription ${show(durableName)} has other consumers. Close them before unsubscribing`,
      );
    }
    await Promise.all(this.#sockets.map((socket) => socket.sendAndProve([UNSUBSCRIBE])));
  }

  #nackAfter(delayMs: number, receipts: Receipt[]): void {
    // A failure has ended the link, which brings these messages back as well.
    this.#link.after(delayMs, () => void this.#answer(receipts, nackFrame).catch(() => undefined));
  }

  async #answer(receipts: readonly Receipt[], frameFor: (id: string) => string): Promise<void> {
    const forgottenBefore = performance.now() - REMEMBERED_MS;
    const proofs: Promise<void>[] = [];
    let forgotten: Receipt | undefined;
    for (const [socket, own] of groupBy(receipts, (receipt) => receipt.origin)) {
      if (!this.#sockets.includes(socket)) continue;
      forgotten ??= own.find((receipt) => receipt.receivedAt < forgottenBefore && needsRemembering(receipt));
      socket.answered += own.length;
      proofs.push(socket.sendAndProve(own.map((receipt) => frameFor(receipt.id()))));
    }
    await Promise.all(proofs);
    if (!forgotten) return;
    const error = new MillraceError(
      'TIMEOUT',
      `Pulsar may ignore the answer to message ${forgotten.id()}, which was held for about an hour. ` +
        'Reconnecting, so that it is delivered again. Settle sooner, or lower receiverQueueSize',
    );
    this.#link.fail(error);
    throw error;
  }

  /** No frame marks a cursor's jump, so the sockets are closed for it. */
  async #seek(target: SeekTarget): Promise<void> {
    await this.#link.renewToken();
    const plan = await planSeek(this.#admin, this.#spec.topics, this.#spec.durableName, target);
    const closing = this.#sockets.splice(0).map((socket) => socket.close());
    this.#credit.serve([]);
    this.#sink.reset();
    await Promise.all(closing);
    try {
      await plan.moveCursors();
    } finally {
      await this.#connectAgain(plan.position);
    }
  }

  /** The core's deadline covers only a link's first handshakes. */
  async #connectAgain(position: 'Earliest' | 'Latest'): Promise<void> {
    const link = this.#link;
    const cancelDeadline = link.after(link.timeoutMs, () => {
      link.fail(new MillraceError('TIMEOUT', 'Not connected again after seeking, within connectTimeoutMs'));
    });
    await this.connect(position);
    cancelDeadline();
  }
}

/** What it takes to answer a delivery, without its payload. */
type Receipt = Pick<Delivered, 'origin' | 'receivedAt' | 'id'>;

function receiptOf(delivery: Delivered): Receipt {
  const id = delivery.id();
  return { origin: delivery.origin, receivedAt: delivery.receivedAt, id: () => id };
}

/** The id alone is enough to settle a message, unless that is part of a batch or of a partitioned topic. */
function needsRemembering(receipt: Receipt): boolean {
  const position = positionOf(receipt.id());
  return position?.partition !== -1 || position.batchIndex !== -1;
}

function groupBy<T, K>(items: readonly T[], keyOf: (item: T) => K): Map<K, T[]> {
  const groups = new Map<K, T[]>();
  for (const item of items) {
    const key = keyOf(item);
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return groups;
}
