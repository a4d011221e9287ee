import type { MillraceError } from '../support/errors.js';
import type { BrokerProducerOptions, BrokerSendOptions } from './broker-options.js';
import type { Delivery } from './consuming.js';
import type { Link } from './link.js';
import type { SchemaDefinition } from './schemas.js';

/** An option is set only if the protocol has its feature. */
export interface PublicationSpec extends Readonly<BrokerProducerOptions> {
  readonly topic: string;
  /** For dead letters: `open` makes sure that messages are kept though nobody has subscribed, or fails. */
  readonly retained: boolean;
  /** The subscription that keeps them, where the protocol lets it be chosen. */
  readonly retainedBy?: string;
  /** It sends only copies, each with the schema and encryption of its original. */
  readonly forCopies?: boolean;
  /** For a broker with a registry. Others ignore it. */
  readonly schema?: SchemaDefinition;
}

/** Holds the sends made for some messages together with their acks, so that all take effect or none. */
export interface Transaction<D extends Delivery = Delivery> {
  /**
   * Acks these and commits. Called once every send has been stored. It rejects unless this commit, or an earlier
   * delivery's, is known to have happened, and the core then tries the messages again. So if only a redelivery can
   * tell whether they are still due, as when the outcome is unknown, it first ends their sources' links.
   */
  commit(acks: readonly D[]): Promise<void>;
  /** Rejects if the broker could not be told. It then aborts by its own time-out. */
  abort(): Promise<void>;
}

/** A message's content. Its text is well-formed, and an option is set only if the protocol has its feature. */
export interface Content extends Readonly<Omit<BrokerSendOptions, 'deliverAt'>> {
  /** Empty for a tombstone. */
  readonly data: Uint8Array;
  readonly key: string | undefined;
  readonly properties: Readonly<Record<string, string>> | undefined;
  /** Whole epoch milliseconds, as is `deliverAt`. */
  readonly eventTime: number | undefined;
  readonly deliverAt?: number;
  readonly isTombstone?: boolean;
  /**
   * The delivery that this is a copy of, for a dead letter or a redrive. It came through the same protocol,
   * which takes from it whatever the fields above cannot hold.
   */
  readonly origin?: Delivery;
  /** For a send made `onceFor` a message, where the subscription has transactions. */
  readonly transaction?: Transaction;
  /** For one that has a `dedupId` instead: the earliest epoch millisecond at which it may have been sent before. */
  readonly mayRepeatSince?: number;
}

/** A message on its way to the broker. It is the same object on every link. */
export interface Outgoing extends Content {
  /** No other message of this process has it, and it is the same on every link. */
  readonly serial: number;
  /** False once it has its outcome, as after a timeout. The session still answers it, if it has written it. */
  readonly isPending: boolean;
  /** The broker has stored it. */
  stored(id: string): void;
  /** It fails alone. Mark the error `permanent` if this message can never be stored, as when it is too large. */
  refused(error: MillraceError): void;
}

export interface ProducerSession {
  /**
   * Writes in order and at once, in frames of bounded size, and in time answers each message. The core calls this
   * only while the socket keeps up, so that acks and pings never wait behind a long line of messages. It times
   * out those that get no answer, and gives the next session those that a lost link left unanswered.
   */
  send(messages: readonly Outgoing[]): void;
}

/** How a topic that may have partitions is published to. */
export interface Partitioning {
  /** The number of partitions now. With 0, the publication itself is opened. */
  count(link: Link): Promise<number>;
  partition(index: number): Publication;
  /** A whole number of 0 or more. The key's partition is its remainder by the count. A copy has its `origin`. */
  hash(key: string, origin?: Delivery): number;
  /** Stands in for the key of a copy that has none, and must share a partition with others. */
  keyOf?(origin: Delivery): string | undefined;
}

/** A protocol's side of one topic or partition of a producer. It outlives links. */
export interface Publication {
  readonly partitioning?: Partitioning;
  /** What the broker knows this producer as, once open, and the last sequence id that it has stored. */
  readonly identity?: { readonly producerName: string; readonly lastSequenceId: number };
  /** Throws INVALID_OPTION for a send that can never go here, as to a `topic` outside the wildcard. Does no I/O. */
  check?(content: Content): void;
  /** Resolves once ready to send. A rejection ends the link. */
  open(link: Link): Promise<ProducerSession>;
}
