import type { SubscriptionSpec } from '../seam/consuming.js';
import type { Protocol } from '../seam/protocol.js';
import { checkRunnable, ThreadPolicy, threadPolicy } from '../scheduling/thread-policy.js';
import { schemaCodec } from '../schema/schema.js';
import { type Backoff, backoffFields, resolveBackoff } from '../support/backoff.js';
import { brokerName, limitExceeded, MAX_TOPICS } from '../support/limits.js';
import type { Logger } from '../support/logger.js';
import {
  abortSignal,
  boolean,
  callback,
  fields,
  integer,
  invalidOption,
  listOf,
  milliseconds,
  oneOf,
  optional,
  orInfinity,
} from '../support/options.js';
import type { Interceptor } from './dispatch/interceptors.js';
import type { Message } from './message.js';

/** The options of `subscribe`, checked and with defaults filled in. */
export interface ConsumerSettings {
  readonly spec: SubscriptionSpec;
  readonly listener: ((message: Message<unknown>, consumer: object) => unknown) | URL | undefined;
  readonly concurrency: ThreadPolicy;
  /** Missing if it is the message's key. */
  readonly orderBy: ((message: Message<unknown>) => unknown) | undefined;
  readonly autoAck: boolean;
  readonly retry: Backoff & { readonly maxAttempts: number };
  readonly interceptors: readonly Interceptor<unknown>[];
  readonly nackDelayMs: number;
  readonly ackTimeoutMs: number;
  readonly deadLetter: { readonly topic: string; readonly maxRedeliverCount: number } | undefined;
  readonly ackGroup: { readonly maxMessages: number; readonly maxDelayMs: number };
  readonly decode: ((data: Uint8Array) => unknown) | undefined;
  readonly signal: AbortSignal | undefined;
  readonly logger: Logger;
}

/** Only those that the search for the nearest name would get wrong. */
const OTHER_CLIENTS_SPELLINGS = {
  subscriptionInitialPosition: 'initialPosition',
  handler: 'listener',
  nAckRedeliverTimeoutMs: 'nackDelayMs',
  batchReceivePolicy: 'the options of batchReceive()',
};
const LISTENER_OPTIONS = ['concurrency', 'orderBy', 'retry', 'interceptors'] as const;
const DEFAULT_RETRY = { minDelayMs: 100, maxDelayMs: 30_000 };

const subscribeFields = fields(
  {
    topic: optional(brokerName),
    subscription: optional(brokerName),
    listener: (value) => value,
    topics: optional(listOf(brokerName)),
    subscriptionType: optional(oneOf('Shared', 'Exclusive', 'Failover', 'KeyShared'), 'Shared'),
    subscriptionMode: optional(oneOf('Durable', 'NonDurable'), 'Durable'),
    initialPosition: optional(oneOf('Earliest', 'Latest')),
    receiverQueueSize: optional(integer(1, 2 ** 31 - 1), 1000),
    receiverQueueBytes: optional(integer(1), 64 * 1024 * 1024),
    concurrency: optional(threadPolicy, ThreadPolicy.ioBound(1)),
    orderBy: optional(callback<ConsumerSettings['orderBy']>()),
    autoAck: optional(boolean, true),
    retry: fields({ maxAttempts: optional(orInfinity(integer(1)), 10), ...backoffFields }),
    nackDelayMs: optional(milliseconds(), 10_000),
    ackTimeoutMs: optional(milliseconds(), 0),
    deadLetter: optional(
      fields({ topic: optional(brokerName), maxRedeliverCount: optional(integer(0), 16) }),
    ),
    ackGroup: fields({ maxMessages: optional(integer(1), 1000), maxDelayMs: optional(milliseconds(), 10) }),
    schema: schemaCodec,
    interceptors: optional(listOf(callback<Interceptor<unknown>>()), []),
    consumerName: optional(brokerName),
    signal: optional(abortSignal),
  },
  OTHER_CLIENTS_SPELLINGS,
);
type Checked = ReturnType<typeof subscribeFields>;

export function consumerSettings(options: unknown, protocol: Protocol, logger: Logger): ConsumerSettings {
  const checked = subscribeFields(options, 'subscribe()');
  const topics = topicsOf(checked);
  const durable = checked.subscriptionMode === 'Durable';
  if (durable && checked.subscription === undefined) {
    throw invalidOption("subscription is required, unless subscriptionMode is 'NonDurable'");
  }
  checkListener(checked, options as Record<string, unknown>, logger);
  const deadLetter = checked.deadLetter && {
    topic: deadLetterTopic(checked, topics, protocol),
    maxRedeliverCount: checked.deadLetter.maxRedeliverCount,
  };
  return {
    ...checked,
    spec: {
      topics,
      name: checked.subscription,
      type: checked.subscriptionType,
      durable,
      initialPosition: checked.initialPosition ?? (durable ? 'Earliest' : 'Latest'),
      consumerName: checked.consumerName,
      window: { messages: checked.receiverQueueSize, bytes: checked.receiverQueueBytes },
      deadLetterTopic: deadLetter?.topic,
    },
    listener: checked.listener as ConsumerSettings['listener'],
    retry: {
      maxAttempts: checked.retry.maxAttempts,
      ...resolveBackoff(checked.retry, DEFAULT_RETRY, 'retry'),
    },
    deadLetter,
    decode: checked.schema.decode,
    logger,
  };
}

function topicsOf({ topic, topics }: Checked): string[] {
  if ((topic === undefined) === (topics === undefined))
    throw invalidOption('Give exactly one of topic and topics');
  const distinct = [...new Set(topics ?? [topic as string])];
  if (distinct.length === 0) throw invalidOption('topics must name at least one topic');
  if (distinct.length > MAX_TOPICS) throw limitExceeded('The number of topics', distinct.length, MAX_TOPICS);
  return distinct;
}

function checkListener(
  { listener, concurrency, autoAck }: Checked,
  given: Record<string, unknown>,
  logger: Logger,
): void {
  if (listener === undefined) {
    const idle = LISTENER_OPTIONS.filter((name) => given[name] !== undefined);
    if (idle.length > 0) logger.warn(`Without a listener, these options do nothing: ${idle.join(', ')}`);
    return;
  }
  checkRunnable(listener, concurrency, 'listener', 'concurrency');
  if (concurrency.usesWorkers && !autoAck) {
    throw invalidOption(
      'autoAck cannot be false on worker threads, where a listener settles by returning or throwing',
    );
  }
}

function deadLetterTopic(
  { deadLetter, subscription }: Checked,
  topics: string[],
  protocol: Protocol,
): string {
  let topic = deadLetter?.topic;
  if (topic === undefined) {
    const [only = '', second] = topics;
    if (second !== undefined || subscription === undefined || protocol.isWildcard?.(only)) {
      throw invalidOption(
        'deadLetter.topic is required with several topics, a wildcard or no subscription name',
      );
    }
    topic = brokerName(`${only}-${subscription}-DLQ`, 'deadLetter.topic');
  }
  if (topics.includes(topic)) {
    throw invalidOption(
      'deadLetter.topic is a topic of this consumer, which would receive its own dead letters',
    );
  }
  return topic;
}
