import { expect } from 'chai';
import { Fetch } from '../../../lib/protocols/kafka/wire/log-apis.js';
import { kafkaHarness } from '../../brokers/kafka-harness.js';
import { afterSpec } from '../../support/cleanup.js';
import { numbers, PATIENT, pull, texts } from '../../support/stage.js';
import { failsWith, range, until } from '../../support/waiting.js';
import { openGroupStage } from './group-stage.js';

const harness = kafkaHarness();
const NOT_LEADER = 6;
const STORAGE_ERROR = 56;

describe("reading Kafka's log", () => {
  before(function () {
    this.timeout(20 * 60_000);
    return harness.start();
  });
  after(() => harness.stop());

  /** Gives a function that begins a transaction of kafkajs's, and sends these values in it. */
  async function transactionsOn({ topic }) {
    const producer = harness.admin.client.producer({
      transactionalId: topic,
      createPartitioner: () => () => 0,
    });
    await producer.connect();
    afterSpec(() => producer.disconnect());
    return async (...values) => {
      const transaction = await producer.transaction();
      await transaction.send({ topic, messages: values.map((value) => ({ value })) });
      return transaction;
    };
  }
  async function commitAt(stage, offset) {
    const meddler = await stage.meddler();
    meddler.asking.OffsetCommit = ({ partitions }) => (partitions[0].offset = offset);
    await (await stage.join({ url: meddler.url })).close();
  }
  async function remake({ topic }, partitions = 1) {
    await harness.admin.admin.deleteTopics({ topics: [topic] });
    await until(async () => !(await harness.admin.exists(topic)));
    await harness.admin.createTopic(topic, { partitions });
  }
  /** Does this while no fetch is at the broker, nor a lookup that would find the topic gone. */
  async function betweenFetches(meddler, work) {
    const { length } = meddler.requests.Fetch;
    const releases = ['Metadata', 'Fetch'].map(meddler.hold);
    await until(() => meddler.requests.Fetch.length > length);
    await work().finally(() => releases.forEach((release) => release()));
  }
  const deleteBefore = ({ topic }, offset) =>
    harness.admin.admin.deleteTopicRecords({ topic, partitions: [{ partition: 0, offset: String(offset) }] });

  it('fetches for all its partitions in one request, and little more than its queue holds', async () => {
    const stage = await openGroupStage(harness, { partitions: 8 });
    const producer = await stage.client.createProducer({ topic: stage.topic, batching: { maxMessages: 1 } });
    await Promise.all(range(400).map((at) => producer.send(Buffer.alloc(10_000), { partition: at % 8 })));
    const meddler = await stage.meddler();
    let fetched = 0;
    meddler.answering.Fetch = ({ partitions }) =>
      partitions.forEach(({ records }) => (fetched += records.length));
    const consumer = await stage.join({ url: meddler.url, receiverQueueBytes: 400_000 });
    const beats = meddler.requests.Heartbeat.length;
    await until(() => meddler.requests.Heartbeat.length > beats + 1);
    expect(fetched).to.be.within(1, 1_000_000);
    consumer.acknowledge(await pull(consumer, 400));
    await until(() => meddler.requests.Fetch.at(-1).partitions.length === 8);
  });

  it("does not starve one topic's large batch behind another's busy partition", async () => {
    const stage = await openGroupStage(harness, { partitions: 2 });
    const other = await stage.producer(await harness.createTopic());
    const busy = await stage.client.createProducer({ topic: stage.topic, batching: { maxMessages: 1 } });
    const meddler = await stage.meddler();
    const seen = [];
    await stage.join({
      url: meddler.url,
      topic: undefined,
      topics: [stage.topic, other.topic],
      receiverQueueBytes: 1_000_000,
      listener: ({ topic }) => void seen.push(topic),
    });
    // Each fetch is too small for any batch, so it brings only the first that the broker comes to.
    meddler.asking.Fetch = ({ partitions }) => partitions.forEach((each) => (each.maxBytes = 1));
    await betweenFetches(meddler, () =>
      Promise.all([other.send('x'), ...range(100).map(() => busy.send('x', { partition: 1 }))]),
    );
    await until(() => seen.length === 101);
    expect(seen.indexOf(other.topic)).to.be.below(50);
  });

  it('gives committed records only, and commits past markers and aborted ones', async () => {
    const stage = await openGroupStage(harness);
    const begin = await transactionsOn(stage);
    await (await begin('aborted', 'too')).abort();
    await (await begin('committed')).commit();
    await (await begin('aborted again')).abort();
    await until(async () => (await harness.admin.ends(stage.topic))[0].high === 7);
    const seen = [];
    const consumer = await stage.join({
      stopAtEnd: true,
      listener: (message) => void seen.push(message.text()),
    });
    await consumer.closed;
    expect([seen, await stage.commits()]).to.deep.equal([['committed'], [7]]);
  });

  it('goes on from a fetch that brings only a marker, and asks for it once', async () => {
    const stage = await openGroupStage(harness);
    const meddler = await stage.meddler();
    await (await (await transactionsOn(stage))('first')).commit();
    await until(async () => (await harness.admin.ends(stage.topic))[0].high === 2);
    const consumer = await stage.join({
      url: meddler.url,
      initialPosition: { messageId: `${stage.topic}:0:1` },
    });
    await stage.lagReaches(0);
    await stage.publish(['later']);
    expect(texts(await pull(consumer, 1))).to.deep.equal(['later']);
    expect(meddler.requests.Fetch.filter(({ partitions }) => partitions[0].offset === 1)).to.have.length(1);
  });

  it('says when an open transaction hides messages, and gives them when it ends', async () => {
    const stage = await openGroupStage(harness);
    const seen = [];
    const consumer = await stage.join({ listener: (message) => void seen.push(message.text()) });
    const transaction = await (await transactionsOn(stage))('open');
    await stage.publish(['behind']);
    await stage.warned('A transaction that is still open');
    const { messages, oldestAgeMs } = await consumer.lag();
    expect([seen, messages, oldestAgeMs > 0]).to.deep.equal([[], 2, true]);
    await transaction.commit();
    await stage.lagReaches(0);
    expect(seen).to.deep.equal(['open', 'behind']);
  });

  it('does not spin on a commit that lies behind an open transaction', async () => {
    const stage = await openGroupStage(harness);
    const meddler = await stage.meddler();
    await (
      await transactionsOn(stage)
    )('open');
    await stage.publish(['read by a client that does not wait']);
    await commitAt(stage, 2);
    await stage.join({ url: meddler.url });
    await until(() => meddler.requests.Heartbeat.length > 2);
    expect(meddler.requests.Fetch.length / meddler.requests.Heartbeat.length).to.be.below(20);
  });

  it('reads a compacted topic to its end, over the gaps', async () => {
    const settings = { 'cleanup.policy': 'compact', 'min.cleanable.dirty.ratio': 0, 'segment.ms': 50 };
    const stage = await openGroupStage(harness, { settings });
    await stage.publish(100, { key: (text) => String(text % 3) });
    const readAll = async (options) => {
      const seen = [];
      const listener = (message) => void (message.key !== 'roll' && seen.push(message.text()));
      await (
        await stage.join({ initialPosition: 'Earliest', stopAtEnd: true, listener, ...options })
      ).closed;
      return seen;
    };
    const isCompacted = async () => {
      await stage.publish(['next segment'], { key: () => 'roll' });
      return (await readAll({ subscriptionMode: 'NonDurable' })).length === 3;
    };
    await until(isCompacted, { ...PATIENT, everyMs: 200 });
    expect(await readAll()).to.deep.equal(['97', '98', '99']);
    await stage.lagReaches(0);
    stage.expectNoWarning();
  });

  it('warns of messages that were deleted unread, and goes on from the earliest that is left', async () => {
    const stage = await openGroupStage(harness);
    await (await stage.join()).close();
    await stage.publish(10);
    await deleteBefore(stage, 7);
    const consumer = await stage.join({ initialPosition: 'Latest' });
    const messages = await pull(consumer, 3);
    expect(texts(messages)).to.deep.equal(['7', '8', '9']);
    await stage.warned('Offsets 0 to 6');
    consumer.acknowledge(messages);
    await until(async () => (await stage.commits())[0] === 10);
  });

  it('warns when retention overtakes a message that it holds', async () => {
    const stage = await openGroupStage(harness);
    const consumer = await stage.join();
    const [id] = await stage.publish(3);
    consumer.acknowledge((await pull(consumer, 3)).slice(1));
    await deleteBefore(stage, 2);
    await stage.warned(`deleted the unfinished message ${id}`);
  });

  it('goes back to the start from a commit beyond the end, and refuses to seek there', async () => {
    const stage = await openGroupStage(harness);
    await stage.publish(2);
    await commitAt(stage, 50);
    const consumer = await stage.join();
    expect(texts(await pull(consumer, 2))).to.deep.equal(numbers(2));
    await stage.warned("before this consumer's place at 50");
    await failsWith(consumer.seek({ messageId: `${stage.topic}:0:50` }), 'INVALID_OPTION', 'beyond the end');
  });

  for (const subscriptionMode of ['Durable', 'NonDurable']) {
    it(`reads a topic that is made again from its start, though it has outgrown a ${subscriptionMode} place`, async () => {
      const stage = await openGroupStage(harness);
      const meddler = await stage.meddler();
      const consumer = await stage.join({ url: meddler.url, subscriptionMode });
      await stage.publish(['old']);
      consumer.acknowledge(await pull(consumer, 1));
      await consumer.flush();
      meddler.answering.Fetch = ({ partitions }) => (partitions[0].error = NOT_LEADER);
      meddler.answering.Metadata = ({ topics }) => (topics[0].error = NOT_LEADER);
      await remake(stage);
      const producer = await stage.client.createProducer({ topic: stage.topic });
      for (const value of numbers(3)) await producer.send(value);
      meddler.answering = {};
      expect(texts(await pull(consumer, 3))).to.deep.equal(numbers(3));
      await stage.warned('deleted and made again');
    });

    for (const [way, newestFetch] of Object.entries({ 'by id': 13, 'by name': 12 })) {
      it(`reads in order a topic that is made again and outgrows a ${subscriptionMode} place between two fetches ${way}`, async () => {
        const stage = await openGroupStage(harness);
        const meddler = await stage.meddler();
        meddler.answering.ApiVersions = ({ apis }) =>
          (apis.find(({ key }) => key === Fetch.key).max = newestFetch);
        const consumer = await stage.join({ url: meddler.url, subscriptionMode });
        await stage.publish(['old']);
        consumer.acknowledge(await pull(consumer, 1));
        await consumer.flush();
        await betweenFetches(meddler, async () => {
          await remake(stage);
          const producer = await stage.client.createProducer({ topic: stage.topic });
          for (const value of numbers(3)) await producer.send(value);
        });
        expect(texts(await pull(consumer, 3))).to.deep.equal(numbers(3));
        await stage.warned('deleted and made again');
        const { topic } = meddler.requests.Fetch.at(-1).partitions[0];
        expect(topic === stage.topic).to.equal(way === 'by name');
      });
    }

    it(`lets a ${subscriptionMode} consumer recover when its topic is made again with fewer partitions`, async () => {
      const stage = await openGroupStage(harness, { partitions: 2 });
      const discoveryIntervalMs = subscriptionMode === 'Durable' ? 3_600_000 : 300;
      const consumer = await stage.join({ subscriptionMode, discoveryIntervalMs, listener() {} });
      await remake(stage);
      await stage.publish(1);
      const isRecovered = () => consumer.health().ok && consumer.assignment().length === 1;
      await until(() => isRecovered() && consumer.stats().acked > 0, PATIENT);
    });
  }

  it('starts a table anew, once for all partitions, when its topic is made again', async () => {
    const stage = await openGroupStage(harness, { partitions: 3 });
    await stage.publish(['old'], { key: String });
    const table = await stage.client.table({ topic: stage.topic });
    await remake(stage, 3);
    await stage.publish(20, { key: String });
    await until(() => numbers(20).every((key) => table.has(key)), PATIENT);
    expect([...table.keys()]).to.have.members(numbers(20));
  });

  it('starts a table anew from every partition, though only one has become too short', async () => {
    const stage = await openGroupStage(harness, { partitions: 2 });
    const meddler = await stage.meddler();
    const send = async (key, partition) =>
      (await stage.client.createProducer({ topic: stage.topic })).send(key, { key, partition });
    await send('old', 0);
    const table = await stage.connect({ url: meddler.url }).table({ topic: stage.topic });
    await betweenFetches(meddler, async () => {
      await remake(stage, 2);
      await send('new', 1);
    });
    await until(() => String([...table.keys()]) === 'new');
  });

  /** Makes up a leader of epoch 1, whose log has epoch 0 up to `endOffset`. */
  function electAnother(meddler, endOffset) {
    meddler.asking.Fetch = ({ partitions: [want] }) => (want.leaderEpoch = want.leaderEpoch === 1 ? 0 : 1);
    meddler.answering.Metadata = ({ topics }) => (topics[0].partitions[0].leaderEpoch = 1);
    meddler.answering.OffsetForLeaderEpoch = ({ topics }) => {
      Object.assign(topics[0].partitions[0], { error: 0, endOffset });
      endOffset = -1;
    };
  }

  it('does not go back to a leader that it has seen replaced', async () => {
    const stage = await openGroupStage(harness);
    const meddler = await stage.meddler();
    const consumer = await stage.join({ url: meddler.url });
    await stage.publish(1);
    await pull(consumer, 1);
    electAnother(meddler, 1);
    await until(() => meddler.requests.OffsetForLeaderEpoch.length > 0);
    await stage.publish(1);
    await pull(consumer, 1);
    meddler.answering = { Fetch: ({ partitions }) => (partitions[0].error = NOT_LEADER) };
    await stage.warned('the newest leader');
  });

  it('says so when a refusal that should pass goes on, and reads on when it ends', async () => {
    const stage = await openGroupStage(harness);
    const meddler = await stage.meddler();
    meddler.answering.Fetch = ({ partitions }) => (partitions[0].error = STORAGE_ERROR);
    const consumer = await stage.join({ url: meddler.url, listener() {} });
    await stage.publish(1);
    await stage.warned('KAFKA_STORAGE_ERROR');
    await until(() => consumer.health({ stuckAfterMs: 1 }).status === 'blocked');
    meddler.answering = {};
    await stage.lagReaches(0);
    expect(consumer.health({ stuckAfterMs: 1 })).to.include({ status: 'idle' });
  });

  it('reads again from where a new leader says that its log differs', async () => {
    const stage = await openGroupStage(harness);
    const meddler = await stage.meddler();
    const consumer = await stage.join({ url: meddler.url });
    await stage.publish(5);
    consumer.acknowledge(await pull(consumer, 5));
    await consumer.flush();
    expect(meddler.requests.OffsetCommit.at(-1).partitions[0]).to.include({ offset: 5, epoch: 0 });
    electAnother(meddler, 3);
    expect(texts(await pull(consumer, 2))).to.deep.equal(['3', '4']);
    await stage.warned('from offset 3 on');
    await stage.lagReaches(2);
  });

  it('stops one partition at a damaged batch, says so, and goes on when it is whole', async () => {
    const stage = await openGroupStage(harness, { partitions: 2 });
    const meddler = await stage.meddler();
    meddler.answering.Fetch = ({ partitions }) => {
      const records = partitions.find(({ partition }) => partition === 0)?.records;
      if (records?.length) records[records.length - 2] ^= 1;
    };
    const seen = [];
    const consumer = await stage.join({
      url: meddler.url,
      listener: (message) => void seen.push(message.text()),
    });
    const producer = await stage.producer();
    await producer.send('damaged', { partition: 0 });
    expect(await stage.warned('its checksum is wrong')).to.include(`${stage.topic}-0`);
    await producer.send('sound', { partition: 1 });
    await stage.lagReaches(1);
    expect([seen, await stage.commits()]).to.deep.equal([['sound'], [0, 1]]);
    expect(consumer.health({ stuckAfterMs: 1 })).to.include({ status: 'blocked' });
    await failsWith(consumer.lag(), 'DECODE_FAILED', 'its checksum is wrong');
    meddler.answering = {};
    await stage.lagReaches(0);
    expect(seen).to.deep.equal(['sound', 'damaged']);
  });
});
