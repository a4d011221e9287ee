import { expect } from 'chai';
import sinon from 'sinon';
import { platform } from '#platform';
import { boostHash, javaStringHash, murmur3Hash } from '../../../lib/protocols/pulsar/hashing.js';
import { pulsar } from '../../../lib/protocols/pulsar/index.js';
import { positionOf } from '../../../lib/protocols/pulsar/message-id.js';
import { subscriptionStats, topicPath } from '../../brokers/pulsar-harness.js';
import { record } from '../../support/clients.js';
import { startProxy } from '../../support/proxy.js';
import { numbers, pull, texts } from '../../support/stage.js';
import { failsWith, range, until } from '../../support/waiting.js';
import { publish, publishWith, useSharedPulsar } from './rig.js';

const partitionOf = (id) => positionOf(id).partition;

describe("Pulsar's WebSocket API", () => {
  const { harness, connect, newNamespace, newPartitionedTopic } = useSharedPulsar();
  const subscribe = (client, topic, options) => client.subscribe({ topic, subscription: 's', ...options });

  describe('picks partitions', () => {
    const keys = range(40).map((index) => `clé-${index}`);
    const schemes = [
      [undefined, javaStringHash],
      ['Murmur3_32Hash', murmur3Hash],
      ['BoostHash', boostHash],
    ];
    for (const [hashingScheme, hash] of schemes) {
      it(`by ${hashingScheme ?? 'JavaStringHash, by default'}, and spreads messages that have no key`, async () => {
        const [client, topic] = [connect(), await newPartitionedTopic(4)];
        const consumer = await subscribe(client, topic);
        const producer = await client.createProducer({ topic, hashingScheme });
        const keyed = await Promise.all(keys.map((key) => producer.send('', { key })));
        expect(keyed.map(partitionOf)).to.deep.equal(keys.map((key) => hash(key) % 4));
        const keyless = [];
        await until(async () => {
          keyless.push(await producer.send(''));
          return new Set(keyless.map(partitionOf)).size === 4;
        });
        const ids = [...keyed, ...keyless];
        expect((await pull(consumer, ids.length)).map(({ id }) => id)).to.have.members(ids);
      });
    }

    it('in a browser with no admin API, which only BoostHash needs', async () => {
      const topic = await newPartitionedTopic(4);
      sinon.stub(platform, 'isBrowser').value(true);
      const client = connect({ protocol: pulsar() });
      const producer = await client.createProducer({ topic, hashingScheme: 'Murmur3_32Hash' });
      const ids = await Promise.all(keys.map((key) => producer.send('', { key })));
      expect(ids.map(partitionOf)).to.deep.equal(keys.map((key) => murmur3Hash(key) % 4));
      await failsWith(
        client.createProducer({ topic, hashingScheme: 'BoostHash' }),
        'UNSUPPORTED',
        'adminUrl',
      );
    });
  });

  for (const compression of ['LZ4', 'Zlib', 'Zstd', 'Snappy']) {
    it(`stores messages compressed with ${compression}, under the producer's name`, async () => {
      const [client, topic] = [connect(), harness.newTopic()];
      const consumer = await subscribe(client, topic, { priority: 1 });
      const producer = await client.createProducer({ topic, compression, producerName: 'a b' });
      await producer.send('x'.repeat(100_000), { replicateTo: [] });
      expect((await pull(consumer, 1))[0].data).to.have.length(100_000);
      const { bytesInCounter, publishers } = await harness.admin('GET', `${topicPath(topic)}/stats`);
      expect(bytesInCounter).to.be.within(1, 10_000);
      expect(publishers[0].producerName).to.equal('a b');
    });
  }

  it('holds a message until its deliverAt', async () => {
    const [client, topic] = [connect(), harness.newTopic()];
    const consumer = await subscribe(client, topic);
    await publish(client, topic, ['later', 'now'], (text) =>
      text === 'later' ? { deliverAt: Date.now() + 3_600_000 } : {},
    );
    expect(texts(await pull(consumer, 1))).to.deep.equal(['now']);
    expect((await subscriptionStats(harness.admin, topic, 's')).msgDelayed).to.equal(1);
  });

  it('refuses what it lacks, and names pulsar://', async () => {
    const [client, topic] = [connect(), harness.newTopic()];
    const producer = await client.createProducer({ topic });
    const attempts = [
      () => producer.send(null, { key: 'k' }),
      () => producer.send('', { orderingKey: 'k' }),
      () => client.createProducer({ topic, chunking: true }),
      () => subscribe(client, topic, { subscriptionType: 'Exclusive', readCompacted: true }),
    ];
    for (const attempt of attempts) await failsWith(attempt, 'UNSUPPORTED', 'pulsar://');
  });

  it('counts a backlog over all partitions, and creates nothing for it', async () => {
    const [client, topic, missing] = [connect(), await newPartitionedTopic(3), harness.newTopic()];
    const consumer = await subscribe(client, topic);
    await publish(client, topic, numbers(7));
    expect([await consumer.backlog(), await client.backlog({ topic, subscription: 's' })]).to.deep.equal([
      7, 7,
    ]);
    await failsWith(client.backlog({ topic, subscription: 'other' }), 'TOPIC_NOT_FOUND', 'other');
    await failsWith(client.backlog({ topic: missing, subscription: 's' }), 'TOPIC_NOT_FOUND', missing);
    expect(await harness.admin('GET', `${topicPath(missing)}/stats`)).to.equal(undefined);
  });

  for (const subscriptionMode of ['Durable', 'NonDurable']) {
    describe(`on a ${subscriptionMode} subscription`, () => {
      it('stops at the end of every partition, through a lost connection', async () => {
        const [proxy, topic, seen] = [await startProxy(harness.url), await newPartitionedTopic(3), new Set()];
        const client = connect();
        await publish(client, topic, numbers(60), (text) => ({ key: `k${text % 2}` }));
        const consumer = await subscribe(connect({ url: proxy.url }), topic, {
          subscription: 'a+b c',
          subscriptionMode,
          initialPosition: 'Earliest',
          stopAtEnd: true,
          receiverQueueSize: 6,
          async listener(message) {
            if (seen.has(message.text()) || seen.add(message.text()).size !== 20) return;
            proxy.cut();
            await publish(client, topic, ['late', 'late', 'late']);
          },
        });
        expect((await consumer.closed).error).to.equal(undefined);
        expect([...seen]).to.have.members(numbers(60));
      });

      it('starts at a date', async () => {
        const [client, topic] = [connect(), await newPartitionedTopic(2)];
        await publish(client, topic, numbers(9));
        const initialPosition = new Date(Date.now() + 1);
        await until(() => Date.now() >= initialPosition);
        await publish(client, topic, ['a', 'b']);
        const consumer = await subscribe(client, topic, {
          subscriptionMode,
          initialPosition,
          receiverQueueSize: 1,
        });
        expect(texts(await pull(consumer, 2))).to.have.members(['a', 'b']);
      });

      it("starts at a message inside a producer's batch", async () => {
        const [client, topic] = [connect(), harness.newTopic()];
        const batched = { batchingEnabled: true, batchingMaxMessages: 10, batchingMaxPublishDelay: 500 };
        const ids = await publishWith(harness.url, topic, batched, numbers(30));
        const consumer = await subscribe(client, topic, {
          subscriptionMode,
          initialPosition: { messageId: ids[14] },
        });
        expect(texts(await pull(consumer, 16))).to.deep.equal(numbers(30).slice(14));
      });
    });
  }

  it('does not move a subscription that exists to its initialPosition', async () => {
    const [client, topic] = [connect(), harness.newTopic()];
    await (await subscribe(client, topic)).close();
    const [, messageId] = await publish(client, topic, ['a', 'b']);
    expect(
      texts(await pull(await subscribe(client, topic, { initialPosition: { messageId } }), 2)),
    ).to.deep.equal(['a', 'b']);
  });

  it('follows a pattern to partitioned and later topics, but not to its dead letters', async () => {
    const [client, namespace] = [connect(), await newNamespace()];
    const [parted, later, dead] = ['cdc-parted', 'cdc-later', 'cdc-dead'].map(
      (name) => `${namespace}/${name}`,
    );
    await harness.admin('PUT', `${topicPath(parted)}/partitions`, 2);
    for (const topic of [parted, dead, `${namespace}/not-cdc-x`]) await publish(client, topic, ['old']);
    const consumer = await client.subscribe({
      topicsPattern: `${namespace}/cdc-[a-z]+`,
      subscription: 's',
      initialPosition: 'Latest',
      discoveryIntervalMs: 200,
      deadLetter: { topic: dead },
    });
    for (const topic of [dead, parted, later]) await publish(client, topic, [topic]);
    const messages = await pull(consumer, 2);
    expect(messages.map((message) => [message.topic, message.text()])).to.have.deep.members([
      [parted, parted],
      [later, later],
    ]);
    expect(await harness.backlog(dead, 's')).to.equal(undefined);
  });

  it("lets go of a pattern's topic that is deleted, and finds it when it returns", async () => {
    const namespace = await newNamespace({ autoTopicCreation: { allowAutoTopicCreation: false } });
    const [client, topic] = [connect({ keepAliveMs: 500 }), `${namespace}/cdc-a`];
    await harness.admin('PUT', topicPath(topic));
    const consumer = await client.subscribe({
      topicsPattern: `${namespace}/cdc-.*`,
      subscription: 's',
      discoveryIntervalMs: 200,
    });
    const warnings = record(consumer, 'warning');
    await harness.admin('DELETE', `${topicPath(topic)}?force=true`);
    await until(() => warnings.some(({ message }) => message.includes('no longer consumed')));
    expect(consumer.state).to.equal('ready');
    await harness.admin('PUT', topicPath(topic));
    await publish(client, topic, ['reborn']);
    expect(texts(await pull(consumer, 1))).to.deep.equal(['reborn']);
  });
});
