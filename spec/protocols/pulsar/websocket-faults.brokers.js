import { once } from 'node:events';
import { expect } from 'chai';
import { topicPath } from '../../brokers/pulsar-harness.js';
import { record, recordingLogger } from '../../support/clients.js';
import { startProxy } from '../../support/proxy.js';
import { numbers, pull, texts } from '../../support/stage.js';
import { failsWith, range, until } from '../../support/waiting.js';
import { publish, publishWith, useSharedPulsar } from './rig.js';

const KiB = 1024;

describe('Pulsar over WebSocket', () => {
  const { harness, connect, drained, newNamespace, newPartitionedTopic } = useSharedPulsar();
  const subscribe = (client, topic, options) => client.subscribe({ topic, subscription: 's', ...options });
  const forceDelete = (topic) => harness.admin('DELETE', `${topicPath(topic)}?force=true`);
  const hiddenAdmin = () => harness.protocol({ adminUrl: `${harness.url.replace('ws', 'http')}/hidden` });
  const warned = (logger, text) => until(() => logger.lines.find(({ message }) => message.includes(text)));

  async function deadLetterOne(client, consumer, topic, text) {
    await publish(client, topic, [text]);
    (await pull(consumer, 1))[0].deadLetter('no good');
    await drained(topic);
  }

  describe('when a topic is deleted and made again, with auto-creation off', () => {
    let topic, dead, logger, client;
    beforeEach(async () => {
      const namespace = await newNamespace({ autoTopicCreation: { allowAutoTopicCreation: false } });
      [topic, dead] = [`${namespace}/orders`, `${namespace}/dead`];
      for (const each of [topic, dead]) await harness.admin('PUT', topicPath(each));
      client = connect({ logger: (logger = recordingLogger()) });
    });

    it('says that the topic is missing meanwhile', async () => {
      await forceDelete(topic);
      await failsWith(client.createProducer({ topic }), 'TOPIC_NOT_FOUND', 'orders');
      for (const initialPosition of ['Earliest', 'Latest', new Date()]) {
        await failsWith(subscribe(client, topic, { initialPosition }), 'TOPIC_NOT_FOUND');
      }
    });

    it('reopens its producer', async () => {
      const producer = await client.createProducer({ topic });
      await forceDelete(topic);
      const sent = producer.send('meanwhile');
      await warned(logger, 'HTTP status 404');
      await harness.admin('PUT', topicPath(topic));
      await Promise.all([sent, producer.send('after')]);
      const consumer = await subscribe(client, topic, { initialPosition: 'Earliest' });
      expect(texts(await pull(consumer, 2))).to.deep.equal(['meanwhile', 'after']);
    });

    it('writes dead letters to it again', async () => {
      const consumer = await subscribe(client, topic, { deadLetter: { topic: dead } });
      await deadLetterOne(client, consumer, topic, 'first');
      await forceDelete(dead);
      const written = deadLetterOne(client, consumer, topic, 'second');
      await warned(logger, 'HTTP status 404');
      await harness.admin('PUT', topicPath(dead));
      await written;
      expect(await harness.backlog(dead, 'dead-letters')).to.equal(1);
    });
  });

  describe('keeps a dead letter', () => {
    const cases = {
      'after its topic was deleted and auto-created': [forceDelete],
      'after that, with no admin API': [forceDelete, hiddenAdmin],
      'after its subscription was deleted': [
        (dead) => harness.admin('DELETE', `${topicPath(dead)}/subscription/dead-letters`),
      ],
    };
    for (const [when, [destroy, protocol = harness.protocol]] of Object.entries(cases)) {
      it(when, async () => {
        const [client, topic, dead] = [
          connect({ protocol: protocol() }),
          harness.newTopic(),
          harness.newTopic(),
        ];
        const consumer = await subscribe(client, topic, { deadLetter: { topic: dead } });
        await deadLetterOne(client, consumer, topic, 'first');
        await destroy(dead);
        await deadLetterOne(client, consumer, topic, 'second');
        const kept = await harness.backlog(dead, 'dead-letters');
        expect(kept).to.be.at.least(1);
        const reader = await subscribe(client, dead, { subscription: 'dead-letters' });
        expect(texts(await pull(reader, kept))).to.include('second');
      });
    }

    it('once, with no admin API, while an Exclusive consumer reads the dead letters', async () => {
      const [client, topic, dead] = [
        connect({ protocol: hiddenAdmin() }),
        harness.newTopic(),
        harness.newTopic(),
      ];
      const consumer = await subscribe(client, topic, { deadLetter: { topic: dead } });
      const options = { subscription: 'dead-letters', subscriptionType: 'Exclusive' };
      const reader = await until(() => subscribe(connect(), dead, options).catch(() => undefined));
      for (const text of ['a', 'b']) await deadLetterOne(client, consumer, topic, text);
      expect(texts(await pull(reader, 2))).to.deep.equal(['a', 'b']);
    });

    it('whose event time is in nanoseconds', async () => {
      const [client, topic, dead] = [connect(), harness.newTopic(), harness.newTopic()];
      const consumer = await subscribe(client, topic, { deadLetter: { topic: dead } });
      await publishWith(harness.url, topic, {}, [{ eventTime: '+53872825-06-17T22:13:20.123Z' }]);
      const [message] = await pull(consumer, 1);
      message.deadLetter('no good');
      await drained(topic);
      const [letter] = await pull(await subscribe(client, dead, { subscription: 'dead-letters' }), 1);
      expect(letter.eventTime).to.equal(message.eventTime).and.equal(1.7e18);
    });
  });

  it("skips no backlog when a subscription that began at 'Latest' is deleted under its consumer", async () => {
    const [client, topic, seen] = [connect(), harness.newTopic(), new Set()];
    const consumer = await subscribe(client, topic, { initialPosition: 'Latest', receiverQueueSize: 2 });
    await publish(client, topic, numbers(30));
    await harness.admin('DELETE', `${topicPath(topic)}/subscription/s?force=true`);
    await until(async () => {
      seen.add((await consumer.receive({ timeoutMs: 100 }))?.text());
      return numbers(30).every((text) => seen.has(text));
    });
  });

  it('gives a non-durable consumer the first messages of partitions that are added', async () => {
    const [client, topic] = [connect(), await newPartitionedTopic(2)];
    const consumer = await client.subscribe({
      topic,
      subscriptionMode: 'NonDurable',
      discoveryIntervalMs: 1000,
    });
    await harness.admin('POST', `${topicPath(topic)}/partitions`, 4);
    await publish(client, topic, numbers(8));
    const messages = await pull(consumer, 8);
    expect(texts(messages)).to.have.members(numbers(8));
    expect(messages.every((message) => message.topic === topic)).to.equal(true);
  });

  it("leaves one topic's messages valid when another's socket is lost", async () => {
    const namespace = await newNamespace({ autoTopicCreation: { allowAutoTopicCreation: false } });
    const topics = [`${namespace}/doomed`, harness.newTopic()];
    await harness.admin('PUT', topicPath(topics[0]));
    const consumer = await connect({ keepAliveMs: 500 }).subscribe({ topics, subscription: 's' });
    const warnings = record(consumer, 'warning');
    await publish(connect(), topics[1], ['held']);
    const [held] = await pull(consumer, 1);
    await forceDelete(topics[0]);
    await until(() => warnings.some(({ code }) => code === 'TOPIC_NOT_FOUND'));
    held.ack();
    await drained(topics[1]);
    expect(consumer.stats()).to.include({ received: 1, lostAcks: 0 });
  });

  it("is blocked, and says why, when waiting nacks use up the broker's limit of unacked messages", async () => {
    const topic = `${await newNamespace({ maxUnackedMessagesPerConsumer: 5 })}/orders`;
    const consumer = await subscribe(connect({ keepAliveMs: 500 }), topic, {
      receiverQueueSize: 2,
      listener: (message) => message.nack({ delayMs: 600_000 }),
    });
    const warnings = record(consumer, 'warning');
    await publish(connect(), topic, numbers(50));
    await until(() => consumer.health({ stuckAfterMs: 500 }).status === 'blocked');
    expect(warnings.map(({ message }) => message).join()).to.include('nackDelayMs');
  });

  describe('warns once on KeyShared', () => {
    const batched = { batchingEnabled: true, batchingMaxMessages: 20, batchingMaxPublishDelay: 500 };
    const cases = {
      'of a batch with several keys': [batched, (index) => ({ key: `k${index}` }), ['key-based batching']],
      'of messages with no key, which may have an ordering key': [{}, () => ({}), ['ordering key']],
      'and not of a batch with one key': [batched, () => ({ key: 'k' }), []],
      'and not of several keys, unbatched': [{}, (index) => ({ key: `k${index}` }), []],
    };
    for (const [what, [query, frameFor, expected]] of Object.entries(cases)) {
      it(what, async () => {
        const topic = harness.newTopic();
        const consumer = await subscribe(connect(), topic, { subscriptionType: 'KeyShared' });
        const warnings = record(consumer, 'warning');
        await publishWith(harness.url, topic, query, range(20).map(frameFor));
        await pull(consumer, 20);
        expect(warnings).to.have.length(expected.length);
        for (const text of expected) expect(warnings[0].message).to.include(text);
      });
    }
  });

  it('tells a topic that requires a schema from a producerName that is taken', async () => {
    const namespace = await newNamespace({ schemaValidationEnforced: true });
    const [client, topic] = [connect(), `${namespace}/typed`];
    await harness.admin('PUT', topicPath(topic));
    await harness.admin('POST', `schemas/${topic}/schema`, { type: 'STRING', schema: '', properties: {} });
    await failsWith(client.createProducer({ topic }), 'SCHEMA_REFUSED', 'pulsar://');
    const named = { topic: harness.newTopic(), producerName: 'one' };
    await client.createProducer(named);
    await failsWith(client.createProducer(named), 'SUBSCRIPTION_BUSY', 'producerName');
  });

  it('names topicsPattern for a topic that looks like a pattern', async () => {
    const logger = recordingLogger();
    await subscribe(connect({ logger }), `${harness.newTopic()}-.*`);
    await warned(logger, 'topicsPattern');
  });

  it('stays connected and in order on a link that needs many timeouts for the prefetch', async () => {
    const [proxy, topic, seen] = [await startProxy(harness.url), harness.newTopic(), []];
    const sent = numbers(120).map((text) => text.padEnd(64 * KiB));
    await (await subscribe(connect(), topic)).close();
    await publish(connect(), topic, sent, () => ({ key: 'k' }));
    proxy.throttle(2048 * KiB, 'down');
    const client = connect({ url: proxy.url, keepAliveMs: 1000, connectTimeoutMs: 2000 });
    const consumer = await subscribe(client, topic, {
      listener: (message) => void seen.push(message.text().trim()),
    });
    await Promise.race([
      once(consumer, 'warning'),
      until(() => seen.length === sent.length, { timeoutMs: 60_000 }),
    ]);
    await drained(topic);
    expect([seen, proxy.dials]).to.deep.equal([numbers(120), 1]);
  });
});
