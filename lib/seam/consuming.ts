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
  /** For a table: only each key's last message is wanted, so the broker may skip the others. Never durable. */
  readonly latestOnly?: boolean;
  /** How often to look for new partitions and matching topics. `Infinity` means never. */
  readonly discoveryIntervalMs: number;
  /** For a broker with a registry, which may refuse it. `'any'` reads whatever was written. Others ignore it. */
  readonly schema?: SchemaDefinition | 'any';
  readonly consumerName: string | undefined;
  /** The most credit that the core has outstanding, over all sources. */
  readonly window: { readonly messages: number; readonly bytes: number };
  /** The protocol refuses it with INVALID_OPTION if it is another spelling of a topic, or matches a wildcard. */
  readonly deadLetterTopic: string | undefined;
}

/** A property as the broker stores it. A name may repeat, and a value may be missing. */
export interface Header {
  /** The name, as UTF-8. */
  readonly name: string;
  /** The value's bytes. */
  readonly value: Uint8Array | null;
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
  /** One of `properties`. The core asks it of every message, so where there is none it should allocate nothing. */
  property(name: string): string | undefined;
  publishTime(): number;
  eventTime(): number | undefined;
  redeliveryCount(): number;

  // Each of the following is missing where the broker has no such thing.
  /** `data` is then empty. */
  isTombstone?(): boolean;
  orderingKey?(): string | undefined;
  producerName?(): string | undefined;
  schemaVersion?(): number | undefined;
  /** The cluster that it was copied from, by geo-replication. */
  replicatedFrom?(): string | undefined;
  partition?(): number | undefined;
  offset?(): number;
  /** Where keys are bytes. `key` is then their UTF-8 text, or their Base64 if they have none. */
  keyBytes?(): Uint8Array | undefined;
  /** Where properties may repeat, or hold bytes. */
  rawHeaders?(): readonly Header[];
  /** It is about to wait for long: copies its bytes out of the frame or batch that it would keep alive. */
  detach?(): void;
  /** What `acknowledgeId` needs beyond the id to ack it whole. It keeps no payload alive. */
  stub?(): object | undefined;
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

/** What a broker says of a consumer that has credit and gets nothing. */
export interface Silence {
  /** How many messages it could send this consumer now: not those that others hold or own, or that are delayed. */
  readonly undelivered: number;
  /** Set if the cause is known. The core then believes it at once, and otherwise only when it has lasted. */
  readonly withholding?: Withholding;
  /** A sentence for the user, where the cause can only be guessed. */
  readonly likelyCause?: string;
}

/** The first message that a subscription has not acked. */
export interface Oldest {
  readonly id: string;
  readonly key: string | undefined;
  readonly publishTime: number;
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
  /** The whole topic has been replaced, and is read from its start. One source says so, before any delivers from it. */
  topicRemade(): void;
  /**
   * For a source that stays subscribed while the broker gives it to one consumer or another, as on Failover. It may
   * repeat, and ends with the link. False after true is a loss: the core drops what waits, aborts running calls and
   * passes none of the unsettled deliveries to a session again. Credit stays as it was.
   */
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

/**
 * For a broker that delivers again on request, but knows no delay. The core's timer waits each nack out.
 * What is parked when the link ends, or the subscription moves, is forgotten if the broker sends it again anyway.
 */
export interface Redelivery<D extends Delivery = Delivery> {
  /** Gives what the core keeps in the delivery's place meanwhile. Its `size` is the bytes that it keeps alive. */
  park(delivery: D, delayMs: number): D;
  /** These are due. Asks the broker for those that it can send alone, and gives the others, for the core to queue. */
  request(parked: readonly D[]): readonly D[];
}

/** A source over one link. It is given only deliveries that the broker will take an answer for. */
export interface ConsumerSession<D extends Delivery = Delivery> {
  /**
   * Adds credit, which starts at zero on each link; either amount may be 0. The session may deliver while
   * both balances are above zero, so the last message can overdraw the bytes, and the last batch both.
   */
  grant(messages: number, bytes: number): void;
  /** Takes credit back when the sources have changed. It is for a session that does not pass its credit to the broker. */
  reclaim?(messages: number, bytes: number): void;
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
  /** Counts the messages that the subscription has not acked here. A non-durable one counts what is yet to come. */
  backlog(): Promise<number>;
  /** The first of those, if any. It takes no message from the subscription. */
  oldest(): Promise<Oldest | undefined>;
  /** The core asks when credit has been out for a while and nothing has come, and then ever more seldom. */
  explainSilence?(): Promise<Silence>;
  /**
   * With `stopAtEnd`: whether all up to the noted end is acked on the broker, by whichever consumer, or for a
   * non-durable subscription has been delivered. The core asks several times a second while it has no work.
   */
  hasReachedEnd(): Promise<boolean>;
  /** The schema with this version, or the latest. Missing where the broker has no registry. */
  schema?(version: number | undefined): Promise<SchemaDefinition | undefined>;
  /** Whether the message with this id lies in this source, as far as its id and topic tell. */
  holds?(id: string, topic?: string): boolean;
  /** Acks a message that the core does not hold, if it lies here. Missing where an ack needs a delivery. */
  acknowledgeId?(id: string, isCumulative: boolean, topic?: string, stub?: object): Promise<void>;
  /** Has such a message delivered again after a delay. Other unacked messages may come with it. */
  nackId?(id: string, delayMs: number, topic?: string, stub?: object): void;
  /** The consumer is closing, or giving this source up: asks the broker, if it can be asked, to send no more. */
  stop(): void;
  /**
   * Called last, after `stop`. Hands back `unsettled`, which is in arrival order, and whatever is still on
   * its way, so that another consumer gets them at once. The core then ends the link.
   */
  leave(unsettled: readonly D[]): Promise<void>;
  /** Called in place of `leave`: deletes the subscription. */
  unsubscribe(): Promise<void>;
  /** With it, `settle` gets no nacks. Used only if the subscription `takesNacks`. */
  readonly redelivery?: Redelivery<D>;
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
  /** What `assignment()` lists in place of the name, if the source delivers several topics. */
  readonly topics?: readonly string[];
  /** Resolves once subscribed. A rejection ends the link. */
  open(link: Link, sink: DeliverySink<D>): Promise<ConsumerSession<D>>;
  /** It counts as another consumer's until its session has said that it is active. */
  readonly startsOnStandby?: boolean;
  /** With `stopAtEnd`: whether the message was published after the noted end. */
  isPastEnd?(delivery: D): boolean;
  /**
   * The `performance.now()` from which another consumer could own this source, unless the broker is heard from
   * first. `Infinity` while there is nothing to lose. The core reads it before each call, so it must be cheap.
   * Once it has passed, the core treats the source as lost, calls `forfeit`, ends the link and opens another.
   */
  ownedUntil?(): number;
  /** All deliveries so far are void, and will never be settled or handed back. */
  forfeit?(): void;
}
