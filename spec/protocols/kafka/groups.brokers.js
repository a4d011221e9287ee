import { expect } from 'chai';
import { kafkaHarness } from '../../brokers/kafka-harness.js';
import { seededRandom } from '../../chaos/random.js';
import { startProxy } from '../../support/proxy.js';
import { numbers, PATIENT, pull, texts } from '../../support/stage.js';
import { failsWith, gate, range, until, work } from '../../support/waiting.js';
import { openGroupStage, shareOut } from './group-stage.js';

const harness = kafkaHarness();
const SELDOM = { minDelayMs: 60_000, maxDelayMs: 60_000 };

async function addPartitions({ topic }, count) {
  await harness.admin.admin.createPartitions({ topicPartitions: [{ topic, count }] });
  await until(async () => (await harness.admin.leaders(topic)).length === count);
}

describe('a Kafka group', () => {
  before(function () {
    this.timeout(20 * 60_000);
    return harness.start();
  });
  after(() => harness.stop());

  const sendTo = async (stage, partition, value) => (await stage.producer()).send(value, { partition });

  describe('as members come and go', () => {
    it('hands a partition over once its running call has ended, and keeps the other one going', async () => {
      const stage = await openGroupStage(harness, { partitions: 2 });
      const call = gate();
      const calls = [];
      const listenAs = (name) => (message) => {
        calls.push(`${name} ${message.text()}`);
        return message.text() === 'slow' ? call.opened : undefined;
      };
      const first = await stage.join({ concurrency: 2, listener: listenAs('first') });
      await sendTo(stage, 1, 'slow');
      await until(() => calls.length === 1);
      const joining = stage.join({ listener: listenAs('second') });
      const shares = async () => (await harness.admin.admin.describeGroups([stage.group])).groups[0];
      await until(async () => (await shares()).members.length === 2 && (await shares()).state === 'Stable');
      await sendTo(stage, 0, 'kept');
      await until(() => calls.length === 2);
      await sendTo(stage, 1, 'moved');
      call.open();
      await shareOut([first, await joining], [1, 1]);
      await stage.lagReaches(0);
      expect(calls).to.deep.equal(['first slow', 'first kept', 'second moved']);
      stage.expectNoWarning();
    });

    it('runs every message once and in key order, while fetched ones wait', async () => {
      const stage = await openGroupStage(harness, { partitions: 6 });
      const byKey = range(60).map(() => []);
      let pace = 20;
      const listener = async (message) => {
        await work(pace);
        byKey[message.key].push(Number(message.text()));
      };
      const join = () => stage.join({ concurrency: 8, listener });
      await stage.publish(6000, { key: (text) => String(text % 60) });
      const members = [await join(), await join()];
      for (let turn = 0; turn < 4; turn++) {
        members.push(await join());
        await members.shift().close();
      }
      await shareOut(members, [3, 3]);
      pace = 0;
      await stage.lagReaches(0);
      expect(byKey).to.deep.equal(range(60).map((key) => range(100).map((at) => at * 60 + key)));
      stage.expectNoWarning();
    });

    it("keeps a quiet partition's commit at its one unfinished message", async () => {
      const stage = await openGroupStage(harness);
      await stage.publish(3);
      let owner = await stage.join();
      owner.acknowledge((await pull(owner, 3)).slice(0, 2));
      for (let turn = 0; turn < 4; turn++) {
        const next = await stage.join();
        await owner.close();
        owner = next;
        expect([texts(await pull(owner, 1)), await stage.commits()]).to.deep.equal([['2'], [2]]);
      }
      stage.expectNoWarning();
    });

    it('stops by its own clock when cut off, and counts no late result once the partition is back', async () => {
      const stage = await openGroupStage(harness);
      const proxy = await startProxy(harness.url);
      const calls = [];
      const listener = (message) => calls[calls.push({ message, ...gate() }) - 1].opened;
      await stage.publish(['a', 'b']);
      const consumer = await stage.join({ url: proxy.url, kafka: { sessionTimeoutMs: 3000 }, listener });
      await until(() => calls.length === 1);
      proxy.mode = 'hang';
      proxy.swallow();
      await until(() => calls[0].message.signal.aborted);
      await shareOut([consumer], [0]);
      proxy.mode = 'pass';
      proxy.cut();
      await shareOut([consumer], [1]);
      calls[0].open();
      await until(() => calls.length === 2, PATIENT);
      await failsWith(consumer.flush(), 'CONNECTION_FAILED', 'Acks lost: 1');
      expect([calls[1].message.text(), await stage.commits()]).to.deep.equal(['a', [0]]);
    });

    it('keeps its partitions through a lost connection, and needs no new round', async () => {
      const stage = await openGroupStage(harness);
      const meddler = await stage.meddler();
      const proxy = await startProxy(meddler.url);
      const consumer = await stage.join({ url: proxy.url });
      await stage.publish(2);
      const messages = await pull(consumer, 2);
      const joins = meddler.requests.JoinGroup.length;
      proxy.cut();
      consumer.acknowledge(messages);
      await stage.lagReaches(0);
      expect([meddler.requests.JoinGroup.length, consumer.stats().received]).to.deep.equal([joins, 2]);
    });

    it('stops at once when the coordinator has expelled it, and joins again', async () => {
      const stage = await openGroupStage(harness);
      const meddler = await stage.meddler();
      const consumer = await stage.join({ url: meddler.url, kafka: { sessionTimeoutMs: 3000 } });
      await stage.publish(1);
      await pull(consumer, 1);
      const { memberId } = meddler.requests.SyncGroup[0];
      meddler.asking.Heartbeat = (request) =>
        (request.memberId = request.memberId.replace(memberId, 'stranger'));
      await stage.warned('has expelled this consumer');
      expect(texts(await pull(consumer, 1))).to.deep.equal(['0']);
    });

    it("stops at once where another client's leader gives its partition away", async () => {
      const stage = await openGroupStage(harness);
      const meddler = await stage.meddler();
      const consumer = await stage.join({ url: meddler.url });
      meddler.answering.JoinGroup = (answer) => (answer.assignor = 'range');
      meddler.answering.SyncGroup = (answer) => (answer.share = Buffer.alloc(0));
      await stage.join();
      await stage.warned('gave partitions away without waiting');
      expect(consumer.assignment()).to.deep.equal([]);
    });
  });

  describe('committing', () => {
    it('stays at a message that fails for ever, and the next owner repeats no other', async () => {
      const stage = await openGroupStage(harness);
      await stage.publish(5000, { key: (text) => String(text % 100) });
      const calls = [];
      const listener = (message) => {
        if (message.text() === '7') throw new Error('for ever');
        calls.push(message.text());
      };
      const first = await stage.join({ concurrency: 16, retry: SELDOM, listener });
      await stage.lagReaches(50);
      await first.close();
      expect([calls.length, await stage.commits()]).to.deep.equal([4950, [7]]);
      const next = await stage.join();
      const left = await pull(next, 50);
      expect(texts(left)).to.deep.equal(range(50).map((at) => String(at * 100 + 7)));
      next.acknowledge(left);
      await stage.lagReaches(0);
      expect([next.stats().received, await stage.commits()]).to.deep.equal([50, [5000]]);
    });

    it('goes on when thousands of scattered messages are unfinished, and loses none of them', async () => {
      const stage = await openGroupStage(harness);
      const random = seededRandom(5);
      await stage.publish(30_000);
      const first = await stage.join();
      const unfinished = new Set();
      for (const message of await pull(first, 30_000)) {
        if (random.chance(0.3)) unfinished.add(message.text());
        else message.ack();
      }
      expect(await first.close()).to.include({ unconfirmedAcks: 0 });
      const [{ metadata }] = await harness.admin.commits(stage.topic, stage.group);
      expect(metadata.length).to.be.within(3000, 4096);
      const next = await stage.join({ listener: (message) => void unfinished.delete(message.text()) });
      await stage.lagReaches(0);
      expect(unfinished.size).to.equal(0);
      expect(next.stats().received).to.be.below(25_000);
      stage.expectNoWarning();
    });

    it('writes less metadata for a broker that allows less', async () => {
      const stage = await openGroupStage(harness);
      const meddler = await stage.meddler();
      meddler.asking.OffsetCommit = ({ partitions: [commit] }) =>
        (commit.metadata = commit.metadata.repeat(50));
      await stage.publish(200);
      const consumer = await stage.join({ url: meddler.url });
      consumer.acknowledge(
        (await pull(consumer, 200)).filter(({ offset }) => offset < 9 || offset % 2 === 0),
      );
      await consumer.flush();
      expect(await stage.commits()).to.deep.equal([9]);
    });

    it("resumes at another client's commit, whatever its metadata says", async () => {
      const stage = await openGroupStage(harness);
      await stage.publish(4);
      const foreign = harness.admin.client.consumer({ groupId: stage.group, maxWaitTimeInMs: 50 });
      await foreign.subscribe({ topic: stage.topic });
      await foreign.run({ autoCommit: false, eachMessage: async () => undefined });
      await foreign.commitOffsets([
        { topic: stage.topic, partition: 0, offset: '2', metadata: 'millrace:0:1,9' },
      ]);
      await foreign.disconnect();
      expect(texts(await pull(await stage.join(), 2))).to.deep.equal(['2', '3']);
    });

    it('never takes a failed read of the commits for no commit', async () => {
      const stage = await openGroupStage(harness, { partitions: 3 });
      for (const partition of range(3)) await sendTo(stage, partition, 'old');
      await (await stage.join({ initialPosition: 'Latest' })).close();
      const meddler = await stage.meddler();
      let answers = 0;
      meddler.answering.OffsetFetch = (answer) => {
        const fault = answers++ % 4;
        if (fault === 0) Object.assign(answer, { error: 14, partitions: [] });
        else if (fault < 3) Object.assign(answer.partitions.at(-1), { error: 14, offset: -1 });
      };
      const seen = [];
      const join = () =>
        stage.join({ url: meddler.url, listener: (message) => void seen.push(message.text()) });
      await shareOut(await Promise.all(range(3).map(join)), [1, 1, 1]);
      for (const partition of range(3)) await sendTo(stage, partition, 'new');
      await stage.lagReaches(0);
      expect(seen).to.deep.equal(['new', 'new', 'new']);
    });
  });

  describe('starting', () => {
    it('keeps its place at the latest, for a topic that is new to a running group too', async () => {
      const stage = await openGroupStage(harness);
      await stage.join({ topic: await harness.createTopic() });
      await stage.publish(['old']);
      await (await stage.join({ initialPosition: 'Latest' })).close();
      await stage.publish(['between']);
      expect(texts(await pull(await stage.join({ initialPosition: 'Latest' }), 1))).to.deep.equal([
        'between',
      ]);
    });

    it('reads a partition that is added from its first message, whether it runs then or not', async () => {
      const stage = await openGroupStage(harness);
      const grow = async (count) => {
        await addPartitions(stage, count);
        const producer = await stage.client.createProducer({ topic: stage.topic });
        await producer.send(`of ${count}`, { partition: count - 1 });
      };
      const options = { initialPosition: 'Latest', discoveryIntervalMs: 300 };
      await (await stage.join(options)).close();
      await grow(2);
      const consumer = await stage.join(options);
      await grow(3);
      expect(texts(await pull(consumer, 2))).to.have.members(['of 2', 'of 3']);
    });

    for (const [bound, figure, limit, most] of [
      ['receiverQueueSize', 'queued', 20, 20],
      // Each partition may overdraw its bytes by one message.
      ['receiverQueueBytes', 'queuedBytes', 2000, 2200],
    ]) {
      it(`keeps within ${bound} when it gains a partition`, async () => {
        const stage = await openGroupStage(harness);
        const consumer = await stage.join({ [bound]: limit, discoveryIntervalMs: 100 });
        await addPartitions(stage, 2);
        await shareOut([consumer], [2]);
        const producer = await stage.client.createProducer({ topic: stage.topic });
        for (const partition of [1, 0]) {
          const before = consumer.stats().queued;
          await Promise.all(range(30).map(() => producer.send(Buffer.alloc(100), { partition })));
          await until(() => consumer.stats().queued > before);
        }
        expect(consumer.stats()[figure]).to.be.at.most(most);
        consumer.acknowledge(await pull(consumer, 60));
      });
    }

    it('reads a topic that came to match its pattern while it was down from its first message', async () => {
      const stage = await openGroupStage(harness);
      const options = {
        topic: undefined,
        topicsPattern: new RegExp(`${stage.topic}.*`),
        initialPosition: 'Latest',
      };
      await stage.publish(['old']);
      await (await stage.join(options)).close();
      await stage.publish(['new'], { topic: `${stage.topic}-later` });
      expect(texts(await pull(await stage.join(options), 1))).to.deep.equal(['new']);
    });

    it('never creates a misspelt topic', async () => {
      const stage = await openGroupStage(harness);
      const topic = harness.newTopic();
      for (const subscriptionMode of ['Durable', 'NonDurable'])
        await failsWith(stage.join({ topic, subscriptionMode }), 'TOPIC_NOT_FOUND', topic);
      expect(await harness.admin.exists(topic)).to.equal(false);
    });

    it('says so when the address that it cannot reach is one that the cluster advertises', async () => {
      const stage = await openGroupStage(harness);
      const [meddler, unreachable] = [await stage.meddler(), await stage.meddler()];
      unreachable.close();
      meddler.answering.FindCoordinator = (answer) => (answer.port = Number(new URL(unreachable.url).port));
      await failsWith(stage.join({ url: meddler.url }), 'CONNECTION_FAILED', 'The cluster advertises');
    });

    it("names the broker's bounds for a session that it refuses", async () => {
      const stage = await openGroupStage(harness);
      await failsWith(
        stage.join({ kafka: { sessionTimeoutMs: 100 } }),
        'INVALID_OPTION',
        'group.min.session',
      );
    });
  });

  describe('operating', () => {
    it('seeks every partition, but only while no other member owns one', async () => {
      const stage = await openGroupStage(harness, { partitions: 2 });
      const [messageId] = await stage.publish(10, { key: String });
      const consumer = await stage.join();
      consumer.acknowledge(await pull(consumer, 10));
      await failsWith(consumer.seek({ messageId }), 'UNSUPPORTED', 'publishTime');
      const other = await stage.join();
      await shareOut([consumer, other], [1, 1]);
      await failsWith(consumer.seek('Earliest'), 'SUBSCRIPTION_BUSY', 'owns 1 of 2');
      await other.close();
      await shareOut([consumer], [2]);
      await consumer.seek('Earliest');
      expect(await stage.commits()).to.deep.equal([0, 0]);
      expect(texts(await pull(consumer, 10))).to.have.members(numbers(10));
    });

    it("counts, and waits at the end for, the other members' partitions too", async () => {
      const stage = await openGroupStage(harness, { partitions: 2 });
      const holder = await stage.join();
      const ids = [await sendTo(stage, 0, 'held'), await sendTo(stage, 1, 'handled')];
      const job = await stage.join({ stopAtEnd: true, consumerName: 'job', listener: () => undefined });
      await stage.lagReaches(1);
      expect(await job.lag()).to.include({ messages: 1 });
      expect(job.state).to.equal('ready');
      const [held] = await pull(holder, 1);
      expect(held.id).to.equal(ids[0]);
      held.ack();
      expect(await job.closed).to.not.have.property('error');
    });

    it("unsubscribes from its own topics, and leaves the group's other commits", async () => {
      const stage = await openGroupStage(harness);
      const other = await harness.createTopic();
      await (await stage.join({ topic: other })).close();
      await (await stage.join()).unsubscribe();
      await failsWith(
        stage.client.backlog({ topic: stage.topic, subscription: stage.group }),
        'TOPIC_NOT_FOUND',
      );
      expect(await stage.client.backlog({ topic: other, subscription: stage.group })).to.equal(0);
    });
  });
});
