import type { SubscriptionType } from '../seam/consuming.js';
import type { ThreadPolicy } from '../scheduling/thread-policy.js';
import type { Schema } from '../schema/schema.js';
import type { Consumer } from './consumer.js';
import type { Interceptor } from './dispatch/interceptors.js';
import type { Message } from './message.js';

/** Handles one message. A promise that it returns is awaited. Returning acks, and throwing retries. */
export type Listener<T = Uint8Array> = (message: Message<T>, consumer: Consumer<T>) => unknown;

/** What `client.subscribe()` takes. An option that is an object is merged with its default field by field. */
export interface SubscribeOptions<T = Uint8Array> {
  /** The topic to consume. Give this or `topics`. JetStream also takes subject wildcards. */
  topic?: string;
  /** Several topics under one consumer. */
  topics?: readonly string[];
  /** The name under which the broker remembers what is acked. Required if durable. */
  subscription?: string;
  /** How the subscription spreads messages over its consumers. Default `'Shared'`. */
  subscriptionType?: SubscriptionType;
  /** `'NonDurable'` leaves nothing on the broker. Default `'Durable'`. */
  subscriptionMode?: 'Durable' | 'NonDurable';
  /** Where a new subscription starts. Default `'Earliest'` if durable, else `'Latest'`. */
  initialPosition?: 'Earliest' | 'Latest';
  /** The most messages to hold queued, waiting for a retry or on their way. Default 1000. */
  receiverQueueSize?: number;
  /** The same bound in payload bytes, exceeded by one message at most. Default 64 MiB. */
  receiverQueueBytes?: number;
  /** A function, or for worker threads the URL of a module whose default export is one. Without it you pull. */
  listener?: Listener<T> | URL;
  /** How many listener calls run at once, and where. A number `n` means `ThreadPolicy.ioBound(n)`. Default 1. */
  concurrency?: ThreadPolicy | number;
  /** Messages with the same order key never overlap, and start in arrival order. Default `message.key`. */
  orderBy?: (message: Message<T>) => string | undefined;
  /** If false, a listener's returning settles nothing. Default true. */
  autoAck?: boolean;
  /** In-place retries of a listener that throws. */
  retry?: {
    /** After these the message is dead-lettered, or nacked. Default 10; may be `Infinity`. */
    maxAttempts?: number;
    /** The first wait, which doubles with each failure. Default 100. */
    minDelayMs?: number;
    /** The longest wait. Default 30,000. */
    maxDelayMs?: number;
  };
  /** How long before a nacked message returns. Default 10,000. */
  nackDelayMs?: number;
  /** An attempt not settled within this time is aborted and nacked. Default 0, which is off. */
  ackTimeoutMs?: number;
  /** Turns dead letters on; `{}` takes the defaults. */
  deadLetter?: {
    /** Default `<topic>-<subscription>-DLQ`. Required with several topics or a wildcard. */
    topic?: string;
    /** A message nacked at this `redeliveryCount` is dead-lettered instead. Default 16. */
    maxRedeliverCount?: number;
  };
  /** Acks are sent in batches, when either bound is reached. */
  ackGroup?: {
    /** Default 1000. */
    maxMessages?: number;
    /** Default 10. */
    maxDelayMs?: number;
  };
  /** Decodes and types `message.value`. Default `Schema.bytes()`. */
  schema?: Schema<T, unknown>;
  /** Wrap each listener call, the first outermost. */
  interceptors?: readonly Interceptor<NoInfer<T>>[];
  /** Shown by the broker's tools. */
  consumerName?: string;
  /** Cancels the subscribing. It has no effect once `subscribe` has resolved. */
  signal?: AbortSignal;
}
