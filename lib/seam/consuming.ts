import type { MillraceError } from '../support/errors.js';
import type { BrokerSubscribeOptions } from './broker-options.js';
import type { Link } from './link.js';
import type { SchemaDefinition } from './schemas.js';

/** How a subscription spreads its messages over its consumers. */
export type SubscriptionType = 'Shared' | 'Exclusive' | 'Failover' | 'KeyShared';

/** Where `seek` moves a subscription: to either end, to a publish time, or to a message. */
export type SeekTarget = 'Earliest' | 'Latest' | Date | { readonly messageId: string };

/** An option of some brokers is set only if the protocol has its feature. */
export interface SubscriptionSpec extends Readonly<BrokerSubscribeOptions> {
  /** None twice. At least one, unless there is a pattern. */
  readonly topics: readonly string[];
  /** Stands for the topics of one namespace whose whole short names match, apart from `deadLetterTopic`. */
  readonly pattern?: {
    /** As `tenant/namespace`, or with its scheme. Missing for the default one. */
    readonly namespace: string | undefined;
    matches(shortName: string): boolean;
  };
  /** Missing only when not durable. A non-durable consumer has a cursor of its own, whatever its name. */
  readonly name: string | undefined;
  readonly type: SubscriptionType;
  readonly durable: boolean;
  /** Where a new subscription starts; a message id is included. One that exists already is not moved. */
  readonly initialPosition: SeekTarget;
  /** Each source notes where its topic ends when it first opens, for `hasReachedEnd` and `isPastEnd`. */
  readonly stopAtEnd?: boolean;
  /** For a broker with a registry, which may refuse it. `'any'` reads whatever was written. Others ignore it. */
  readonly schema?: SchemaDefinition | 'any';
  readonly consumerName: string | undefined;
  /** The most credit that the core has outstanding, over all sources. */
  readonly window: { readonly messages: number; readonly bytes: number };
  /** The protocol refuses it with INVALID_OPTION if it is another spelling of a topic, or matches a wildcard. */
  readonly deadLetterTopic: string | undefined;
}

/** One delivery of a message. Fields are decoded when asked for, at any later time, and never throw. */
export interface Delivery {
  /** The payload's length in bytes. */
  readonly size: number;
  /** The same for every delivery of a message, and equal to what `send` gave. */
  id(): string;
  topic(): string;
  key(): string | undefined;
  /** Bytes that nothing will overwrite, made by `platform` so that they are a Buffer in Node. */
  data(): Uint8Array;
  /** A plain object. A name such as `__proto__` is an own property like any other. */
  properties(): Record<string, string>;
  publishTime(): number;
  eventTime(): number | undefined;
  redeliveryCount(): number;

  // Each of the following is missing where the broker has no such thing.
  /** `data` is then empty. */
  isTombstone?(): boolean;
  orderingKey?(): string | undefined;
  producerName?(): string | undefined;
  schemaVersion?(): number | undefined;
  /** How many of the earlier deliveries ended in a clean hand-back, which says nothing against the message. */
  handBacks?(): number;
  /** The broker will not deliver it again, so the core neither nacks it nor, if it can help it, hands it back. */
  isLastDelivery?(): boolean;
  /** Why the payload cannot be read. The core treats it as a message that the schema refused. */
  readonly defect?: MillraceError;
}

export interface Nack<D extends Delivery = Delivery> {
  readonly delivery: D;
  readonly delayMs: number;
}

/** Why a broker that has messages for a consumer with credit sends none. */
export interface Withholding {
  /** Names the cause, and a way out that loses nothing. The core warns of it. */
  readonly reason: MillraceError;
  /** An operator chose this, as by pausing the subscription. */
  readonly isDeliberate: boolean;
}

/** Where one source's sessions put what the broker tells them. */
export interface DeliverySink<D extends Delivery = Delivery> {
  /** Call once a frame. Each delivery spends one message and `size` bytes of credit. The array is not kept. */
  deliver(deliveries: readonly D[]): void;
  /** Gives back credit that the session will not use, so that other sources can have it. */
  refund(messages: number, bytes: number): void;
  /** It may repeat. It ends with `undefined`, or with the link. */
  withheld(withholding: Withholding | undefined): void;
  /**
   * The subscription moved or was made anew, so this source's earlier deliveries are void: the core drops those it has
   * queued and passes none of them to a session again. Credit stays as it was.
   */
  reset(): void;
  /** Whether this consumer is the active one of a Failover subscription. It may repeat, and ends with the link. */
  active(isActive: boolean): void;
}

/**
 * Names the message that keeps killing its process. The core runs a suspect alone between `begin` and `end`,
 * and the broker remembers a trial that never ended.
 */
export interface Trials<D extends Delivery = Delivery> {
  /** False if the previous delivery is known to have been settled or handed back. */
  mayHaveCrashed(delivery: D): boolean;
  /** Resolves, once the broker has recorded this trial, with how many in a row before it never ended. */
  begin(delivery: D): Promise<number>;
  /** The process survived. Resolves once the broker has forgotten the message's trials. */
  end(delivery: D): Promise<void>;
}

/** A source over one link. It is given only deliveries that the broker will take an answer for. */
export interface ConsumerSession<D extends Delivery = Delivery> {
  /**
   * Adds credit, which starts at zero on each link; either amount may be 0. The session may deliver while
   * both balances are above zero, so the last message can overdraw the bytes, and the last batch both.
   */
  grant(messages: number, bytes: number): void;
  /**
   * How many messages the broker is known to have ready. The core may then grant more than this source's even
   * share of the window, and the session must soon `refund` what it cannot use of that.
   */
  ready?(): number;
  /**
   * Sends settlements, each delivery once a link, and resolves when the broker has them. Calls overlap.
   * Rejects if the broker may lack them; with `resends: 'after-lease'` the core then sends them again.
   */
  settle(acks: readonly D[], nacks: readonly Nack<D>[]): Promise<void>;
  /** Called on every source before any is moved, so that a refusal changes nothing. */
  checkSeek?(target: SeekTarget): Promise<void>;
  /**
   * Calls `reset` between the last old delivery and the first new one, then resolves. The link must stay up.
   * Every source is given the target, even a message id that lies in another.
   */
  seek(target: SeekTarget): Promise<void>;
  /** Counts what the subscription has not acked in this source. A non-durable one counts what is yet to come. */
  backlog(): Promise<number>;
  /**
   * With `stopAtEnd`: whether all up to the noted end is acked on the broker, by whichever consumer, or for a
   * non-durable subscription has been delivered. The core asks several times a second while it has no work.
   */
  hasReachedEnd(): Promise<boolean>;
  /** The schema with this version, or the latest. Missing where the broker has no registry. */
  schema?(version: number | undefined): Promise<SchemaDefinition | undefined>;
  /** The consumer is closing: asks the broker, if it can be asked, to send no more. */
  stop(): void;
  /**
   * Called last, after `stop`. Hands back `unsettled`, which is in arrival order, and whatever is still on
   * its way, so that another consumer gets them at once. The core then ends the link.
   */
  leave(unsettled: readonly D[]): Promise<void>;
  /** Called in place of `leave`: deletes the subscription. */
  unsubscribe(): Promise<void>;
  /** Missing where the broker cannot remember a crash. Used only with a dead-letter topic. */
  readonly trials?: Trials<D>;
}

/**
 * A topic, partition or stream that reconnects alone. It outlives links, and holds only what must survive them.
 * Several topics that share one socket and one numbering of deliveries are one source.
 */
export interface Source<D extends Delivery = Delivery> {
  /** Tells it from the subscription's other sources. */
  readonly name: string;
  /** Resolves once subscribed. A rejection ends the link. */
  open(link: Link, sink: DeliverySink<D>): Promise<ConsumerSession<D>>;
  /** With `stopAtEnd`: whether the message was published after the noted end. */
  isPastEnd?(delivery: D): boolean;
}

/** A protocol's side of one consumer. */
export interface Subscription<D extends Delivery = Delivery> {
  /**
   * When the broker sends again what was unsettled on a lost link.
   * - `on-reconnect`: at once. The core drops what it had queued, and counts acks for the old link as lost.
   * - `after-lease`: when a lease runs out. The core keeps its queue, and settles through the next session,
   *   which renews the leases and drops copies of what is held.
   * - `never`: the core keeps its queue, and settlements for the old link are needless.
   */
  readonly resends: 'on-reconnect' | 'after-lease' | 'never';
  /** If false the core keeps a nacked message and redelivers it itself, and `settle` gets no nacks. */
  readonly takesNacks: boolean;
  /** Whether sources can appear later, as partitions and matching topics do. */
  readonly grows: boolean;
  /**
   * Finds the sources. If they can grow it is called again from time to time, and the core opens those whose name
   * is new to it. Such a source starts at its earliest message, since all that it holds came after the subscribing.
   * The link ends once they are open.
   */
  sources(link: Link): Promise<readonly Source<D>[]>;
}
