import type { Link } from './link.js';

/** How a subscription spreads its messages over its consumers. */
export type SubscriptionType = 'Shared' | 'Exclusive' | 'Failover' | 'KeyShared';

/** Where `seek` moves a subscription: to either end, to a publish time, or to a message. */
export type SeekTarget = 'Earliest' | 'Latest' | Date | { readonly messageId: string };

export interface SubscriptionSpec {
  /** At least one, none twice. */
  readonly topics: readonly string[];
  /** Missing only when not durable. A non-durable consumer has a cursor of its own, whatever its name. */
  readonly name: string | undefined;
  readonly type: SubscriptionType;
  readonly durable: boolean;
  readonly initialPosition: 'Earliest' | 'Latest';
  readonly consumerName: string | undefined;
  /** The most credit that the core ever has outstanding. */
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
}

export interface Nack<D extends Delivery = Delivery> {
  readonly delivery: D;
  readonly delayMs: number;
}

/** Where a session puts what the broker tells it. */
export interface DeliverySink<D extends Delivery = Delivery> {
  /** Call once a frame. Each delivery spends one message and `size` bytes of credit. The array is not kept. */
  deliver(deliveries: readonly D[]): void;
  /**
   * The subscription moved or was made anew, so every earlier delivery is void: the core drops those it has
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

/** A subscription over one link. It is given only deliveries that the broker will take an answer for. */
export interface ConsumerSession<D extends Delivery = Delivery> {
  /**
   * Adds credit, which starts at zero on each link; either amount may be 0. The session may deliver while
   * both balances are above zero, so the last message can overdraw the bytes.
   */
  grant(messages: number, bytes: number): void;
  /**
   * Sends settlements, each delivery once a link, and resolves when the broker has them. Calls overlap.
   * Rejects if the broker may lack them; with `resends: 'after-lease'` the core then sends them again.
   */
  settle(acks: readonly D[], nacks: readonly Nack<D>[]): Promise<void>;
  /** Calls `reset` between the last old delivery and the first new one, then resolves. */
  seek(target: SeekTarget): Promise<void>;
  /** The consumer is closing: asks the broker, if it can be asked, to send no more. */
  stop(): void;
  /**
   * Called last, after `stop`. Hands back `unsettled`, which is in arrival order, and whatever is still on
   * its way, so that another consumer gets them at once. The core then closes the sockets cleanly.
   */
  leave(unsettled: readonly D[]): Promise<void>;
  /** Called in place of `leave`: deletes the subscription. */
  unsubscribe(): Promise<void>;
  /** Missing where the broker cannot remember a crash. Used only with a dead-letter topic. */
  readonly trials?: Trials<D>;
}

/** A protocol's side of one consumer. It outlives links, and holds only what must survive a reconnect. */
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
  /** Between how many sockets credit is split, each idle one keeping its part. */
  readonly creditShares: number;
  /** Resolves once subscribed. A rejection ends the link. */
  open(link: Link, sink: DeliverySink<D>): Promise<ConsumerSession<D>>;
}
