// Ways to subscribe, handle one message and close. Each gives the text that it handled, and leaves its topic acked.
import { Client } from 'millrace';

/** Subscribes, sends, and resolves with the consumer and the text once the listener has been called. */
async function listenOnce({ client, topic, signal, send }, options, listener) {
  let heard;
  const called = new Promise((resolve) => (heard = resolve));
  const consumer = await client.subscribe({
    topic,
    subscription: 'kept',
    signal,
    listener(message) {
      heard(message.text());
      listener?.();
    },
    ...options,
  });
  await send();
  return { consumer, text: await called };
}

async function withListener(lane) {
  const { consumer, text } = await listenOnce(lane, { concurrency: 4, ackTimeoutMs: 30_000 });
  await consumer.close();
  return text;
}

async function closingOnAPull({ client, topic, signal, send }) {
  const consumer = await client.subscribe({ topic, subscription: 'kept' });
  await send();
  const message = await consumer.receive({ timeoutMs: 30_000, signal });
  message.ack();
  await Promise.allSettled([consumer.batchReceive({ timeoutMs: 30_000, signal }), consumer.close()]);
  return message.text();
}

function poison() {
  throw new Error('Poison');
}

async function withDeadLetter(lane) {
  const options = { retry: { maxAttempts: 2, minDelayMs: 1 }, deadLetter: { topic: lane.deadLetterTopic } };
  const { consumer, text } = await listenOnce(lane, options, poison);
  await new Promise((resolve) => consumer.on('deadLetter', resolve));
  await consumer.close();
  return text;
}

/** The message is handed back while it waits for its retry, and the next consumer takes it. */
async function closingOnARetry(lane) {
  const { consumer } = await listenOnce(lane, { retry: { minDelayMs: 30_000 } }, poison);
  await consumer.close();
  return withListener({ ...lane, send() {} });
}

/** A producer, a topic and a subscription that last for one cycle. */
async function withOwnProducer({ client, text, number }, options, end) {
  const topic = `passing-${number}`;
  const producer = await client.createProducer({ topic });
  const heard = await listenOnce({ client, topic, send: () => producer.send(text, { key: topic }) }, options);
  await Promise.all([heard.consumer[end](), producer.close()]);
  return heard.text;
}

const unsubscribing = (lane) => withOwnProducer(lane, { subscriptionType: 'KeyShared' }, 'unsubscribe');

const nonDurable = (lane) =>
  withOwnProducer(lane, { subscription: undefined, subscriptionMode: 'NonDurable' }, 'close');

async function withOwnClient(lane) {
  const client = new Client({ url: lane.url });
  const { text } = await listenOnce({ ...lane, client });
  await client.close();
  return text;
}

export const CYCLE_KINDS = [
  withListener,
  closingOnAPull,
  withDeadLetter,
  closingOnARetry,
  unsubscribing,
  nonDurable,
  withOwnClient,
];
