// Many consumers and producers on one connection.
import { expect } from 'chai';
import { NATS_TARGETS } from '../../brokers/nats-releases.js';
import { runProgram } from '../../support/programs.js';
import { PATIENT, pull, queuedReaches, texts } from '../../support/stage.js';
import { range, until } from '../../support/waiting.js';
import { KIB, useNats } from './rig.js';

for (const [release, transport] of NATS_TARGETS) {
  describe(`one connection to NATS ${release} over ${transport}`, () => {
    const rig = useNats(release, transport);

    /** Made beforehand and in memory, which is quick. */
    async function addDurables(count, filterOf) {
      for (const at of range(count)) {
        await rig.addDurable({ durable_name: `c${at}`, filter_subject: filterOf(at), max_ack_pending: -1 });
      }
    }

    async function countPulls(stream) {
      const pulls = rig.peer.connection.subscribe(`$JS.API.CONSUMER.MSG.NEXT.${stream}.*`);
      await rig.peer.connection.flush();
      return () => pulls.getReceived();
    }

    it('serves 500 consumers with dead letters, beside a paused one and a producer that floods it', async () => {
      const { stage, peer, topic, stream } = rig;
      await rig.addStream({ subjects: [`${topic}.*`], storage: 'memory' });
      await peer.manager.streams.add({
        name: `${stream}-flood`,
        subjects: [topic],
        storage: 'memory',
        max_msgs: 10,
      });
      await addDurables(500, (at) => `${topic}.${at}`);
      const { proxy, client } = await stage.throughProxy({ keepAliveMs: 3000 });
      const consumers = await Promise.all(
        range(500).map((at) =>
          client.subscribe({
            topic: `${topic}.${at}`,
            subscription: `c${at}`,
            deadLetter: { topic: `${topic}.dead` },
            listener: (message) => void (message.text() === 'bad' && message.deadLetter('spec')),
          }),
        ),
      );
      const [paused, busy, ...rest] = consumers;
      paused.pause();
      await peer.publish(`${topic}.0`, 1500);
      await queuedReaches(paused, 1000);

      const producer = await client.createProducer({ topic });
      const payload = Buffer.alloc(100 * KIB);
      let [isFlooding, flooded] = [true, 0];
      const flood = range(100).map(async () => {
        for (; isFlooding; flooded++) await producer.send(payload);
      });
      await Promise.all(
        range(498).flatMap((at) =>
          ['good', 'bad'].map((text) => peer.client.publish(`${topic}.${at + 2}`, text)),
        ),
      );
      await peer.publish(`${topic}.1`, 5000);
      await until(() => busy.stats().acked === 5000, PATIENT);
      await until(() => rest.every((each) => each.stats().deadLettered === 1), PATIENT);
      await Promise.all([busy, ...rest].map((each) => each.flush()));
      isFlooding = false;
      await Promise.all(flood);

      expect(flooded).to.be.at.least(100);
      for (const at of [1, 2, 499]) expect(await stage.backlog(`c${at}`, `${topic}.${at}`)).to.equal(0);
      expect(rig.warnings().filter((text) => !text.includes('was dead-lettered'))).to.deep.equal([]);
      expect(proxy.dials).to.equal(1);
      await Promise.all(consumers.map((each) => each.close()));
      expect(proxy.open).to.equal(1);
      await producer.close();
      await until(() => proxy.open === 0);
    });

    it('is not cut off when 200 idle consumers all get a message of 1 MB', async () => {
      const { stage, topic } = rig;
      await rig.addStream({ storage: 'memory' });
      await addDurables(200, () => topic);
      const { proxy, client } = await stage.throughProxy();
      let handled = 0;
      const listener = () => void handled++;
      await Promise.all(
        range(200).map((at) => client.subscribe({ topic, subscription: `c${at}`, listener })),
      );
      await stage.publish([Buffer.alloc(1e6)]);
      await until(() => handled === 200, PATIENT);
      expect([proxy.dials, rig.warnings()]).to.deep.equal([1, []]);
    });

    it('pulls large batches from the one busy stream among 50', async () => {
      const { stage, peer, topic, stream } = rig;
      const topics = range(50).map((at) => `${topic}.${at}`);
      for (const [at, each] of topics.entries()) {
        await peer.manager.streams.add({ name: `${stream}-${at}`, subjects: [each], storage: 'memory' });
      }
      await peer.publish(topics[7], 10_000);
      const pulls = await countPulls(`${stream}-7`);
      const consumer = await stage.subscribe({ topics, listener: () => undefined });
      await until(() => consumer.stats().acked === 10_000, PATIENT);
      expect(pulls()).to.be.below(10_000 / 100);
      await peer.publish(topics[8], 3000);
      await until(() => consumer.stats().acked === 13_000, PATIENT);
    });

    it('reads more streams than its queue has places', async () => {
      const topics = range(3).map((at) => `${rig.topic}.${at}`);
      const consumer = await rig.stage.subscribe({ topics, receiverQueueSize: 1 });
      for (const topic of topics) await rig.stage.publish([topic], { topic });
      expect(texts(await pull(consumer, 3))).to.have.members(topics);
    });

    it('ends only the consumer whose durable is deleted', async () => {
      const { stage, peer, stream } = rig;
      await rig.addStream();
      const { proxy, subscribe } = await stage.throughProxy();
      const [doomed, other] = [await subscribe(), await subscribe({ subscription: 'other' })];
      await until(async () => (await rig.durable()).num_waiting > 0);
      await peer.manager.consumers.delete(stream, 'work');
      expect((await doomed.closed).error.code).to.equal('TOPIC_NOT_FOUND');
      await stage.publish(['a']);
      expect([texts(await pull(other, 1)), proxy.dials]).to.deep.equal([['a'], 1]);
    });

    it('lets the process exit once its last user has closed', async () => {
      const program = new URL('fixtures/last-user.js', import.meta.url);
      expect(await runProgram(program, rig.harness.url, rig.topic)).to.include({ code: 0, signal: null });
    });
  });
}
