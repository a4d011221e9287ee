import { expect } from 'chai';
import { subscriptionStats, topicPath } from '../../brokers/pulsar-harness.js';
import { positionOf } from '../../../lib/protocols/pulsar/message-id.js';
import { record } from '../../support/clients.js';
import { startProxy } from '../../support/proxy.js';
import { numbers, pull, texts } from '../../support/stage.js';
import { failsWith, range, until } from '../../support/waiting.js';
import { publish, publishWith, useSharedPulsar } from './rig.js';

const BATCHES_OF_100 = { batchingEnabled: true, batchingMaxMessages: 100, batchingMaxPublishDelay: 500 };

describe('Consuming from Pulsar', () => {
  const { harness, connect, drained, newPartitionedTopic } = useSharedPulsar();
  const subscribe = (client, topic, options) => client.subscribe({ topic, subscription: 's', ...options });

  for (const subscriptionType of ['Shared', 'Exclusive', 'Failover', 'KeyShared']) {
    it(`gets every partition of a topic, each key in order, as ${subscriptionType}`, async () => {
      const [client, topic] = [connect(), await newPartitionedTopic(3)];
      const consumer = await subscribe(client, topic, { subscriptionType, receiverQueueSize: 16 });
      const ids = await publish(client, topic, numbers(120), (text) => ({ key: `k${text % 6}` }));
      const messages = await pull(consumer, 120);
      consumer.acknowledge(messages);
      expect(messages.map(({ id }) => id)).to.have.members(ids);
      expect(new Set(ids.map((id) => positionOf(id).partition)).size).to.equal(3);
      expect(messages.every((message) => message.topic === topic)).to.equal(true);
      const ofOneKey = messages.filter(({ key }) => key === 'k1');
      expect(texts(ofOneKey)).to.deep.equal(numbers(120).filter((text) => text % 6 === 1));
      await drained(topic);
    });
  }

  it('takes short and full names, and tells each message its topic as it was written', async () => {
    const names = range(3).map(harness.newTopic);
    const topics = [names[0], `public/default/${names[1]}`, `persistent://public/default/${names[2]}`];
    const client = connect();
    const consumer = await client.subscribe({ topics, subscription: 's' });
    for (const name of names) await publish(client, name, [name]);
    const messages = await pull(consumer, 3);
    consumer.acknowledge(messages);
    expect(messages.map((message) => [message.text(), message.topic])).to.have.deep.members(
      names.map((name, at) => [name, topics[at]]),
    );
    for (const name of names) await drained(name);
  });

  for (const receiverQueueSize of [3, 10]) {
    it(`lets no idle topic starve a busy one, with a queue of ${receiverQueueSize}`, async () => {
      const [client, topics] = [connect(), range(3).map(harness.newTopic)];
      const consumer = await client.subscribe({ topics, subscription: 's', receiverQueueSize });
      for (const topic of [topics[2], topics[0]]) {
        await publish(client, topic, numbers(100));
        expect(texts(await pull(consumer, 100))).to.deep.equal(numbers(100));
      }
    });
  }

  for (const compressionType of ['NONE', 'LZ4', 'ZLIB', 'ZSTD', 'SNAPPY']) {
    it(`acks for good what a producer batched, with compression ${compressionType}`, async () => {
      const [client, topic] = [connect(), harness.newTopic()];
      const sent = numbers(200).map((text) => text.padEnd(100, '.'));
      const first = await subscribe(client, topic, { receiverQueueSize: 1 });
      const ids = await publishWith(harness.url, topic, { ...BATCHES_OF_100, compressionType }, sent);
      const messages = await pull(first, 200);
      expect(texts(messages)).to.deep.equal(sent);
      expect(messages.map(({ id }) => positionOf(id))).to.deep.equal(ids.map(positionOf));
      expect(ids.some((id) => positionOf(id).batchIndex > 0)).to.equal(true);
      first.acknowledge(messages);
      await first.close();
      await drained(topic);

      await publish(client, topic, ['new']);
      expect(texts(await pull(await subscribe(client, topic), 1))).to.deep.equal(['new']);
    });
  }

  it('ends with no backlog when a batch is cut in two by a nack and a lost connection', async () => {
    const [proxy, topic, handled] = [await startProxy(harness.url), await newPartitionedTopic(2), new Set()];
    const faults = new Map([
      ['30', (message) => message.nack({ delayMs: 0 })],
      ['60', () => proxy.cut()],
    ]);
    await subscribe(connect({ url: proxy.url }), topic, {
      receiverQueueSize: 10,
      listener(message) {
        const fault = faults.get(message.text());
        faults.delete(message.text());
        if (fault) fault(message);
        else handled.add(message.text());
      },
    });
    await publishWith(harness.url, topic, BATCHES_OF_100, numbers(100));
    await until(() => handled.size === 100);
    await drained(topic);
  });

  it('goes on while a whole window of nacks waits, and brings each back after its own delay', async () => {
    const [client, topic] = [connect(), harness.newTopic()];
    const consumer = await subscribe(client, topic, { receiverQueueSize: 2 });
    await publish(client, topic, numbers(10));
    for (const index of range(10)) (await pull(consumer, 1))[0].nack({ delayMs: index === 7 ? 0 : 600_000 });
    const [again] = await pull(consumer, 1);
    expect([again.text(), again.redeliveryCount]).to.deep.equal(['7', 1]);
    await consumer.close();
    expect(texts(await pull(await subscribe(client, topic), 10))).to.have.members(numbers(10));
  });

  it('brings back only the nacked message on an Exclusive subscription', async () => {
    const [client, topic] = [connect(), harness.newTopic()];
    const consumer = await subscribe(client, topic, { subscriptionType: 'Exclusive' });
    await publish(client, topic, numbers(3));
    (await pull(consumer, 3))[1].nack({ delayMs: 0 });
    const [again] = await pull(consumer, 1);
    await publish(client, topic, ['new']);
    expect([again.text(), again.redeliveryCount, ...texts(await pull(consumer, 1))]).to.deep.equal([
      '1',
      1,
      'new',
    ]);
  });

  it('waits out its own dead connection on an Exclusive subscription', async () => {
    const [proxy, topic] = [await startProxy(harness.url), harness.newTopic()];
    const client = connect({ url: proxy.url, keepAliveMs: 500 });
    const consumer = await subscribe(client, topic, { subscriptionType: 'Exclusive' });
    const warnings = record(consumer, 'warning');
    proxy.swallow();
    await until(() => warnings.some(({ code }) => code === 'SUBSCRIPTION_BUSY'));
    proxy.cut();
    await publish(connect(), topic, ['after']);
    expect(texts(await pull(consumer, 1))).to.deep.equal(['after']);
  });

  it('keeps dead letters that nobody has subscribed to, with or without the admin API', async () => {
    for (const protocol of [
      harness.protocol(),
      harness.protocol({ adminUrl: `${harness.url.replace('ws', 'http')}/hidden` }),
    ]) {
      const [client, topic] = [connect({ protocol }), harness.newTopic()];
      const consumer = await subscribe(client, topic, { deadLetter: {} });
      await publish(client, topic, ['poison']);
      (await pull(consumer, 1))[0].deadLetter('no good');
      await drained(topic);
      expect(await harness.backlog(`${topic}-s-DLQ`, 'dead-letters')).to.equal(1);
      const reader = await client.subscribe({ topic: `${topic}-s-DLQ`, subscription: 'dead-letters' });
      expect((await pull(reader, 1))[0].properties).to.include({
        REAL_TOPIC: topic,
        DEAD_LETTER_REASON: 'no good',
      });
    }
  });

  it('refuses to unsubscribe while others are attached', async () => {
    const [client, topic] = [connect(), await newPartitionedTopic(2)];
    const [first, second] = [await subscribe(client, topic), await subscribe(client, topic)];
    await failsWith(first.unsubscribe(), 'SUBSCRIPTION_BUSY', 'other consumers');
    await until(async () => (await subscriptionStats(harness.admin, topic, 's')).consumers.length === 1);
    await second.unsubscribe();
    expect(await harness.backlog(topic, 's')).to.equal(undefined);
  });

  it('notices a deleted topic, though the socket stays open', async () => {
    const namespace = `public/${harness.newTopic()}`;
    const topic = `${namespace}/doomed`;
    await harness.admin('PUT', `namespaces/${namespace}`);
    await harness.admin('POST', `namespaces/${namespace}/autoTopicCreation`, {
      allowAutoTopicCreation: false,
    });
    await failsWith(subscribe(connect(), topic), 'TOPIC_NOT_FOUND', 'doomed');
    await harness.admin('PUT', topicPath(topic));
    const client = connect({ keepAliveMs: 500 });
    const consumer = await subscribe(client, topic);
    const warnings = record(consumer, 'warning');
    await harness.admin('DELETE', `${topicPath(topic)}?force=true`);
    await until(() => warnings.some(({ code }) => code === 'TOPIC_NOT_FOUND'));
    await harness.admin('PUT', topicPath(topic));
    await publish(client, topic, ['reborn']);
    expect(texts(await pull(consumer, 1))).to.deep.equal(['reborn']);
  });

  describe('seek', () => {
    it('moves every partition of every topic', async () => {
      const [client, topics] = [connect(), [await newPartitionedTopic(2), harness.newTopic()]];
      const consumer = await client.subscribe({ topics, subscription: 's', subscriptionType: 'Exclusive' });
      const publishToAll = (sent) =>
        Promise.all(topics.map((topic) => publish(client, topic, sent, (key) => ({ key }))));
      await publishToAll(['a', 'b']);
      const lastOld = Math.max(...(await pull(consumer, 4)).map(({ publishTime }) => publishTime));
      await until(() => Date.now() > lastOld);
      await publishToAll(['c', 'd']);
      const newer = await pull(consumer, 4);
      consumer.acknowledge(newer);

      await consumer.seek(new Date(Math.min(...newer.map(({ publishTime }) => publishTime))));
      expect(
        texts(await pull(consumer, 4))
          .sort()
          .join(''),
      ).to.equal('ccdd');
      await consumer.seek('Earliest');
      expect(
        texts(await pull(consumer, 8))
          .sort()
          .join(''),
      ).to.equal('aabbccdd');
      await consumer.seek('Latest');
      await publishToAll(['e']);
      expect(texts(await pull(consumer, 2)).join('')).to.equal('ee');
    });

    it('goes to a message in one partition, but not in a whole partitioned topic', async () => {
      const [client, topic] = [connect(), await newPartitionedTopic(2)];
      const whole = await subscribe(client, topic);
      const ids = await publish(client, topic, numbers(3), () => ({ key: 'k' }));
      await failsWith(whole.seek({ messageId: ids[1] }), 'UNSUPPORTED', 'publishTime');
      const part = await subscribe(client, `${topic}-partition-${positionOf(ids[1]).partition}`, {
        subscription: 'p',
      });
      await part.seek({ messageId: ids[1] });
      expect(texts(await pull(part, 2))).to.deep.equal(['1', '2']);
    });

    it("goes to a message inside a producer's batch", async () => {
      const [client, topic] = [connect(), harness.newTopic()];
      const consumer = await subscribe(client, topic);
      const ids = await publishWith(harness.url, topic, BATCHES_OF_100, numbers(100));
      const batch = await pull(consumer, 100);
      consumer.acknowledge(batch);
      await consumer.seek({ messageId: ids[42] });
      const again = await pull(consumer, 58);
      expect(texts(again)).to.deep.equal(numbers(100).slice(42));
      expect(again[0].id).to.equal(batch[42].id);
      consumer.acknowledge(again);
      await drained(topic);
    });

    it('takes a non-durable consumer to either end', async () => {
      const [client, topic] = [connect(), harness.newTopic()];
      await subscribe(client, topic);
      await publish(client, topic, ['old']);
      const consumer = await client.subscribe({ topic, subscriptionMode: 'NonDurable' });
      await consumer.seek('Earliest');
      expect(texts(await pull(consumer, 1))).to.deep.equal(['old']);
      await consumer.seek('Latest');
      await publish(client, topic, ['new']);
      expect(texts(await pull(consumer, 1))).to.deep.equal(['new']);
    });
  });
});
