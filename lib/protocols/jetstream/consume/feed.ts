import type { SubscriptionSpec } from '../../../seam/consuming.js';
import { MillraceError } from '../../../support/errors.js';
import type { ConsumerInfo, StreamInfo } from '../api.js';
import type { Origin, StreamDelivery } from './delivery.js';
import type { NatsSocket } from '../nats/connection.js';
import type { Source } from '../streams.js';

/**
 * A subscription's part in one stream: a JetStream consumer, and what must be known of it after a reconnect.
 * It outlives links, and is given the socket of the day.
 */
export interface Feed extends Origin {
  /** As of the last `attach`. */
  readonly streamInfo: StreamInfo;
  /** As last seen. */
  info: ConsumerInfo;
  /** The id that makes this the active consumer of a Failover subscription. */
  pin?: string;
  /** Finds or creates the consumer. Resolves with true if earlier deliveries have become void. */
  attach(socket: NatsSocket, source: Source): Promise<boolean>;
  /** Whether a delivery is new. One that is not is dropped. */
  admit(delivery: StreamDelivery, socket: NatsSocket): boolean;
  /** The error that ends the link when the consumer has gone. */
  missing(): MillraceError;
  /** Makes `sequence` the next message. No pull is open. */
  moveTo(socket: NatsSocket, sequence: number): Promise<void>;
}

export type FeedSpec = Pick<SubscriptionSpec, 'type' | 'initialPosition'> & Origin;

export function unsupported(message: string): MillraceError {
  return new MillraceError('UNSUPPORTED', message);
}

export function filterFields(socket: NatsSocket, { stream, topics }: Source): object {
  if (topics.length === 1) return { filter_subject: topics[0] };
  // An older server would ignore the field, and send the whole stream.
  if (socket.isAtLeast(2, 10)) return { filter_subjects: topics };
  throw unsupported(
    `Several topics in the stream ${stream.config.name} need nats-server 2.10. Use a wildcard, or a subscription for each`,
  );
}

export function startingAt(sequence: number): object {
  return { deliver_policy: 'by_start_sequence', opt_start_seq: sequence };
}
