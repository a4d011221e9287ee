// A link that is slow, or a process that is busy, is not one that is dead.
import { expect } from 'chai';
import { NATS_TARGETS } from '../../brokers/nats-releases.js';
import { PATIENT } from '../../support/stage.js';
import { range, until } from '../../support/waiting.js';
import { KIB, MIB, useNats } from './rig.js';

const block = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);

for (const [release, transport] of NATS_TARGETS) {
  describe(`slow links to NATS ${release} over ${transport}`, () => {
    const rig = useNats(release, transport);

    async function store(count, size) {
      await rig.addStream({ storage: 'memory' });
      for (const at of range(count)) await rig.peer.client.publish(rig.topic, String(at).padEnd(size));
    }

    async function expectAllInOrder(subscribe, count, options) {
      const handled = [];
      const listener = ({ data }) => void handled.push(Number(data.subarray(0, 8).toString()));
      const consumer = await subscribe({ listener, ...options });
      await rig.stage.backlogReaches(0);
      expect(handled).to.deep.equal(range(count));
      expect([consumer.stats().reconnects, rig.warnings()]).to.deep.equal([0, []]);
      await rig.peer.manager.streams.delete(rig.stream);
    }

    it('does not give up on an ack whose receipt waits behind the prefetch', async () => {
      await store(80, 256 * KIB);
      const { proxy, subscribe } = await rig.stage.throughProxy({ connectTimeoutMs: 1000 });
      proxy.throttle(4 * MIB, 'down');
      await expectAllInOrder(subscribe, 80);
    });

    it("asks for less than the server's max_pending, however large the queue", async () => {
      await store(150, 1e6);
      const { proxy, subscribe } = await rig.stage.throughProxy();
      proxy.throttle(50 * MIB, 'down');
      await expectAllInOrder(subscribe, 150, { receiverQueueBytes: 512 * MIB });
      expect(rig.harness.server.log).not.to.include('Slow Consumer');
    });

    it('goes on storing and confirming sends that are more than the link can carry in time', async () => {
      await rig.addStream({ storage: 'memory' });
      const { proxy, client } = await rig.stage.throughProxy({ connectTimeoutMs: 1000 });
      const producer = await client.createProducer({ topic: rig.topic, sendTimeoutMs: 1500 });
      proxy.throttle(4 * MIB, 'up');
      let [resolved, settled] = [0, 0];
      const payload = Buffer.alloc(100 * KIB);
      const loop = async () => {
        while (settled < 150)
          await producer
            .send(payload)
            .then(
              () => resolved++,
              () => undefined,
            )
            .then(() => settled++);
      };
      await Promise.all(range(100).map(loop));
      const { messages } = (await rig.peer.manager.streams.info(rig.stream)).state;
      expect(resolved).to.be.at.least(0.8 * messages);
      expect(messages).to.be.within(50, settled);
      expect(proxy.dials).to.equal(1);
    });

    it('reconnects while every call blocks the event loop, and runs nothing twice', async () => {
      await rig.stage.publish(40);
      const { proxy, subscribe } = await rig.stage.throughProxy({ connectTimeoutMs: 500 });
      const handled = [];
      let handledAtReconnect;
      const consumer = await subscribe({
        listener(message) {
          if (handled.push(Number(message.text())) === 2) proxy.cut();
          if (consumer.stats().reconnects > 0) handledAtReconnect ??= handled.length;
          else block(150);
        },
      });
      await until(() => handled.length >= 40, PATIENT);
      await rig.stage.backlogReaches(0);
      expect(handled).to.deep.equal(range(40));
      expect(handledAtReconnect).to.be.below(40);
    });
  });
}
