import { expect } from 'chai';
import { pulsar } from '../../../lib/protocols/pulsar/index.js';
import { brokerFor, RawClient } from '../../broker/raw-client.js';
import { openClient, record } from '../../support/clients.js';
import { startProxy } from '../../support/proxy.js';
import { numbers, pull, reconnected, texts } from '../../support/stage.js';
import { failsWith, range, until } from '../../support/waiting.js';

describe('the native protocol, on the embedded broker', () => {
  let broker, proxy;
  const subscribe = (options, clientOptions) =>
    openClient({ url: proxy.url, ...clientOptions }).subscribe({ topic: 't', subscription: 's', ...options });
  const publish = async (messages, to = broker) => (await RawClient.producer(to)).publish(messages);
  /** Cuts the consumer off, and lets it back once `meanwhile` is done. */
  async function outage(consumer, meanwhile) {
    const { reconnects } = consumer.stats();
    proxy.mode = 'refuse';
    proxy.cut();
    await meanwhile();
    proxy.mode = 'pass';
    await reconnected(consumer, reconnects + 1);
  }
  beforeEach(async () => {
    broker = await brokerFor();
    proxy = await startProxy(broker.url);
  });

  describe('resumes a non-durable consumer', () => {
    const watch = () => subscribe({ subscription: undefined, subscriptionMode: 'NonDurable' });

    it('where it started if it has received nothing, and then after its last message', async () => {
      await publish(['before']);
      const consumer = await watch();
      await outage(consumer, () => publish(['a']));
      await until(() => consumer.stats().queued === 1);
      await outage(consumer, () => publish(['b']));
      expect(texts(await pull(consumer, 2))).to.deep.equal(['a', 'b']);
    });

    it('from where it had moved to', async () => {
      const consumer = await subscribe({
        subscriptionMode: 'NonDurable',
        initialPosition: 'Earliest',
        receiverQueueSize: 1,
      });
      await publish(numbers(5));
      await consumer.seek('Latest');
      await outage(consumer, () => publish(['after']));
      expect(texts(await pull(consumer, 1))).to.deep.equal(['after']);
    });
  });

  for (const subscriptionMode of ['Durable', 'NonDurable']) {
    it(`starts a ${subscriptionMode} consumer at the beginning of a broker that replaced the old one`, async () => {
      await publish(numbers(5));
      const consumer = await subscribe({ subscriptionMode, initialPosition: 'Latest' });
      const replacement = await brokerFor();
      proxy.retarget(replacement.url);
      await outage(consumer, () => publish(['new'], replacement));
      expect(texts(await pull(consumer, 1))).to.deep.equal(['new']);
    });
  }

  it('keeps trying for an Exclusive subscription that another took during an outage', async () => {
    const consumer = await subscribe({ subscriptionType: 'Exclusive' });
    const warnings = record(consumer, 'warning');
    proxy.mode = 'refuse';
    broker.faults.dropConnections();
    const rival = await RawClient.consumer(broker, { type: 'Exclusive' });
    proxy.mode = 'pass';
    await until(() => warnings.some(({ code }) => code === 'SUBSCRIPTION_BUSY'));
    await rival.ask('leave');
    await reconnected(consumer);
  });

  it("refuses to seek to an id that is not this broker's, and goes on", async () => {
    const consumer = await subscribe();
    await publish(['a']);
    const [{ id }] = await pull(consumer, 1);
    for (const messageId of ['rubbish', `x${id}`, `${id}9`]) {
      await failsWith(consumer.seek({ messageId }), 'INVALID_OPTION', 'messageId');
    }
    await consumer.seek({ messageId: id });
    expect(texts(await pull(consumer, 1))).to.deep.equal(['a']);
    expect(consumer.stats().reconnects).to.equal(0);
  });

  it('splits batches of any size into frames that the broker takes', async () => {
    const count = 21_000;
    const client = openClient({ url: broker.url });
    const producer = await client.createProducer({ topic: 't', maxPendingMessages: count });
    const ackGroup = { maxMessages: count, maxDelayMs: 60_000 };
    const consumer = await client.subscribe({
      topic: 't',
      subscription: 's',
      receiverQueueSize: count,
      ackGroup,
    });
    await Promise.all(range(count).map(() => producer.send('')));
    const messages = await consumer.batchReceive({ maxMessages: count, timeoutMs: 15_000 });
    messages.forEach((message, index) => (index % 2 ? message.ack() : message.nack()));
    await consumer.flush();
    expect(broker.stats('t', 's')).to.deep.equal({ backlog: count / 2, unacked: 0, consumers: 1 });
    expect(consumer.stats().reconnects).to.equal(0);
  });

  it('sends messages of the largest size side by side, and fails a larger one alone', async () => {
    const maxMessageBytes = 600_000;
    const client = openClient({ url: (await brokerFor({ maxMessageBytes })).url });
    const producer = await client.createProducer({ topic: 't' });
    const largest = () => producer.send(Buffer.alloc(maxMessageBytes), { key: 'k'.repeat(200_000) });
    const sends = [largest(), largest(), producer.send(Buffer.alloc(3_000_000)), largest()];
    await failsWith(sends.splice(2, 1)[0], 'LIMIT_EXCEEDED', 'maxMessageBytes');
    expect((await Promise.all(sends)).map((id) => id.split('-')[1])).to.deep.equal(['1', '2', '3']);
  });

  it("needs the broker's token", async () => {
    const { url } = await brokerFor({ token: 'open-sesame' });
    await failsWith(subscribe({}, { url }), 'AUTH_FAILED', 'token');
    expect((await subscribe({}, { url, token: async () => 'open-sesame' })).state).to.equal('ready');
  });

  it('tells a client that speaks Pulsar to it what to use', async () => {
    const client = openClient({ url: broker.url, protocol: pulsar() });
    const attempts = [
      () => client.subscribe({ topic: 't', subscription: 's' }),
      () => client.createProducer({ topic: 't' }),
    ];
    for (const attempt of attempts)
      await failsWith(attempt, 'PROTOCOL_ERROR', 'leave the protocol option out');
  });
});
