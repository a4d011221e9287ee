import { openClient, recordingLogger } from './clients.js';
import { startProxy } from './proxy.js';
import { range, until } from './waiting.js';

/** Long enough for a JetStream lease to run out. */
export const PATIENT = { timeoutMs: 90_000 };

/**
 * What one spec needs on a started broker harness: a fresh topic, a client, and short ways to use them.
 * Consumers subscribe to that topic as 'work' unless told otherwise.
 */
export function openStage(harness, clientOptions = {}) {
  const logger = recordingLogger();
  const connect = (options) =>
    openClient({ url: harness.url, protocol: harness.protocol(), logger, ...clientOptions, ...options });
  const client = connect();
  const topic = harness.newTopic();
  const producers = new Map();
  const subscribeOn = (on) => (options) =>
    on.subscribe({ ...(options?.topics ? {} : { topic }), subscription: 'work', ...options });

  const stage = {
    client,
    topic,
    logger,
    connect,
    subscribe: subscribeOn(client),
    producer(to = topic) {
      if (!producers.has(to))
        producers.set(to, client.createProducer({ topic: to, ...harness.producerOptions }));
      return producers.get(to);
    },
    /** Sends each value, or for a count the numbers below it, and resolves with the ids. */
    async publish(values, { topic: to, key } = {}) {
      const producer = await stage.producer(to);
      const all = typeof values === 'number' ? numbers(values) : values;
      return Promise.all(all.map((value, index) => producer.send(value, { key: key?.(value, index) })));
    },
    /** A proxy, and a `subscribe` whose connections go through it. */
    async throughProxy(options) {
      const proxy = await startProxy(harness.url);
      const proxied = connect({ url: proxy.url, ...options });
      return { proxy, client: proxied, subscribe: subscribeOn(proxied) };
    },
    backlog: (subscription = 'work', of = topic) => harness.backlog(of, subscription),
    backlogReaches: (count, ...which) =>
      until(async () => (await stage.backlog(...which)) === count, { ...PATIENT, everyMs: 10 }),
  };
  return stage;
}

export const numbers = (count) => range(count).map(String);
export const texts = (messages) => messages.map((message) => message.text());

/** Pulls exactly `count` messages. */
export async function pull(consumer, count) {
  const messages = [];
  while (messages.length < count) {
    const message = await consumer.receive(PATIENT);
    if (!message) throw new Error(`Got only ${messages.length} of ${count} messages`);
    messages.push(message);
  }
  return messages;
}

export const queuedReaches = (consumer, count) => until(() => consumer.stats().queued === count);
export const reconnected = (consumer, times = 1) =>
  until(() => consumer.stats().reconnects >= times, PATIENT);
