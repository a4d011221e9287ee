// A durable subscription's feed. It creates the durable if there is none, and never alters one that exists.
import { permanent, MillraceError } from '../../../support/errors.js';
import { invalidOption } from '../../../support/options.js';
import { ACK, writeAnswers } from './acks.js';
import {
  attempt,
  type ConsumerInfo,
  createConsumer,
  findConsumer,
  isMadeAnew,
  NANOS_PER_MS,
  type StreamInfo,
} from '../api.js';
import type { StreamDelivery } from './delivery.js';
import { type Feed, type FeedSpec, filterFields, startingAt, unsupported } from './feed.js';
import { HeldDeliveries } from './held.js';
import type { NatsSocket } from '../nats/connection.js';
import type { Source } from '../streams.js';

const PINNED = 'pinned_client';
const FAILOVER_FIELDS = {
  priority_policy: PINNED,
  priority_groups: ['millrace'],
  // Long enough for a dead consumer's leases to run out first, so that its messages stay ahead of newer ones.
  priority_timeout: 40_000 * NANOS_PER_MS,
};
const RESET_REFUSED = 10204;

export class DurableFeed implements Feed {
  readonly stream: string;
  readonly keyHeader: string;
  readonly held = new HeldDeliveries();
  streamInfo!: StreamInfo;
  info!: ConsumerInfo;
  pin: string | undefined;
  readonly #name: string;
  readonly #spec: FeedSpec;

  constructor(name: string, spec: FeedSpec) {
    this.stream = spec.stream;
    this.keyHeader = spec.keyHeader;
    this.#name = name;
    this.#spec = spec;
  }

  async attach(socket: NatsSocket, source: Source): Promise<boolean> {
    if (this.#spec.type === 'Failover' && !socket.isAtLeast(2, 11)) {
      throw unsupported('Failover needs nats-server 2.11. Use Shared, with one consumer if order matters');
    }
    const found = await findConsumer(socket, this.stream, this.#name);
    const info = found ?? (await this.#create(socket, source));
    this.#verify(info, source);
    const before = this.info as ConsumerInfo | undefined;
    const tries = info.config.max_deliver ?? -1;
    if (!before && tries > 0) {
      const risk = `drops a message after ${tries} deliveries, hand-backs included. Remove max_deliver, and use deadLetter`;
      socket.link.warn(invalidOption(`${this.#title} ${risk}`));
    }
    this.streamInfo = source.stream;
    this.info = info;
    return before !== undefined && (!found || isMadeAnew(before, info));
  }

  admit(delivery: StreamDelivery, socket: NatsSocket): boolean {
    const original = this.held.admit(delivery);
    // A server that has lost its record of a delivery ignores the ack for it.
    if (original?.standing === 'acking') writeAnswers(socket, [delivery], ACK);
    return !original;
  }

  missing(): MillraceError {
    return permanent(
      new MillraceError('TOPIC_NOT_FOUND', `${this.#title} was deleted. Subscribe again to make it anew`),
    );
  }

  async moveTo(socket: NatsSocket, sequence: number): Promise<void> {
    const advice = 'Read with a NonDurable consumer or a new subscription';
    if (!socket.isAtLeast(2, 14)) throw unsupported(`seek on a durable needs nats-server 2.14. ${advice}`);
    const operation = `CONSUMER.RESET.${this.stream}.${this.#name}`;
    if (!(await attempt(socket, [RESET_REFUSED], operation, { seq: sequence }))) {
      throw unsupported(
        `${this.#title} cannot seek there, because of where it was created to start. ${advice}`,
      );
    }
  }

  get #title(): string {
    return `The durable ${this.#name} of the stream ${this.stream}`;
  }

  async #create(socket: NatsSocket, source: Source): Promise<ConsumerInfo> {
    const { type, initialPosition } = this.#spec;
    const config = {
      durable_name: this.#name,
      ack_policy: 'explicit',
      max_ack_pending: -1,
      ...filterFields(socket, source),
      // Unlike the policy `new`, a start sequence lets the durable seek later.
      ...(initialPosition === 'Latest' && startingAt(source.stream.state.last_seq + 1)),
      ...(type === 'Failover' && FAILOVER_FIELDS),
    };
    try {
      return await createConsumer(
        socket,
        this.stream,
        this.#name,
        config,
        socket.isAtLeast(2, 10) ? 'create' : undefined,
      );
    } catch (error) {
      // Another consumer may have been quicker.
      const rival = await findConsumer(socket, this.stream, this.#name);
      if (!rival) throw error;
      return rival;
    }
  }

  #verify({ config }: ConsumerInfo, { stream, topics }: Source): void {
    const filters =
      config.filter_subjects ?? (config.filter_subject ? [config.filter_subject] : stream.config.subjects);
    const list = (subjects: string[] = ['>']): string => [...subjects].sort().join(' ');
    const isUnfiltered = !config.filter_subject && !config.filter_subjects;
    const isFailover = this.#spec.type === 'Failover';
    const advice = 'Millrace never alters a durable: choose another subscription name';
    const conflicts: [unknown, string][] = [
      [config.deliver_subject, 'is a push consumer'],
      [config.ack_policy !== 'explicit', `has the ack policy ${config.ack_policy}, not explicit`],
      [config.headers_only, 'delivers only headers'],
      [
        list(filters) !== list(topics) && !(isUnfiltered && list(topics) === '>'),
        `has the filter ${list(filters)}, not ${list(topics)}`,
      ],
      [config.priority_policy === PINNED && !isFailover, 'needs the subscriptionType Failover'],
    ];
    const conflict = conflicts.find(([holds]) => holds)?.[1];
    if (conflict) throw invalidOption(`${this.#title} ${conflict}. ${advice}`);
    if (isFailover && config.priority_policy !== PINNED) {
      throw unsupported(`${this.#title} pins no client, which Failover needs. ${advice}`);
    }
  }
}
