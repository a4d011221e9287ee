// Batches from another producer, on a real broker with batch-index acks on or off.
import { expect } from 'chai';
import { numbers, PATIENT, pull, texts } from '../../../../support/stage.js';
import { range, until } from '../../../../support/waiting.js';
import { batch } from '../entries.js';
import { EVENTUALLY, openPulsarStage } from './rig.js';

const inBatches = (all, size) =>
  range(all.length / size).map((at) => batch(all.slice(at * size, (at + 1) * size)));

export function describeBatchedEntries(harness, hasIndexAcks) {
  describe(`Batches on ${harness.name}`, () => {
    let stage;
    before(function () {
      this.timeout(20 * 60_000);
      return harness.start();
    });
    beforeEach(() => (stage = openPulsarStage(harness)));

    for (const size of [5, 100]) {
      it(`gets 2,000 messages in batches of ${size} through a window of 10, and 50 half batches again`, async () => {
        const { proxy, subscribe } = await stage.throughProxy();
        const calls = new Map();
        const isNacked = (number) => number % 2 === 1 && number < Math.min(50 * size, 2000);
        const timesNacked = Math.ceil((50 * size) / 2000);
        const consumer = await subscribe({
          receiverQueueSize: 10,
          listener(message) {
            const number = Number(message.text());
            calls.set(number, (calls.get(number) ?? 0) + 1);
            if (isNacked(number) && message.redeliveryCount < timesNacked) message.nack({ delayMs: 1 });
          },
        });
        const { dials } = proxy;
        await stage.storeEntries(inBatches(numbers(2000), size));
        await until(() => consumer.stats().acked === 2000, PATIENT);
        await stage.backlogReaches(0);

        const expected = range(2000).map((number) => (isNacked(number) ? 1 + timesNacked : 1));
        expect(range(2000).map((number) => calls.get(number))).to.deep.equal(expected);
        const permits = async () => (await stage.stats()).consumers[0].availablePermits;
        await until(async () => (await permits()) >= 1, EVENTUALLY);
        expect(await permits()).to.be.at.most(10);
        expect([proxy.dials, proxy.open]).to.deep.equal([dials, 1]);
      });
    }

    it(`gives the next consumer ${hasIndexAcks ? 'the unacked rest' : 'the whole'} of a batch that was partly acked`, async () => {
      const first = await stage.subscribe();
      await stage.storeEntries([batch(numbers(130))]);
      const unacked = ['0', '63', '64', '129'];
      first.acknowledge((await pull(first, 130)).filter((message) => !unacked.includes(message.text())));
      await first.close();

      const second = await stage.subscribe({ receiverQueueSize: 10 });
      const expected = hasIndexAcks ? unacked : numbers(130);
      const messages = await pull(second, expected.length);
      expect(texts(messages)).to.deep.equal(expected);
      second.acknowledge(messages);
      await stage.backlogReaches(0);
      await until(async () => (await stage.stats()).consumers[0].availablePermits > 0, EVENTUALLY);
      expect((await stage.stats()).consumers[0].availablePermits).to.be.at.most(10);
    });

    it('passes a batch that was nacked whole to another consumer', async () => {
      const failing = await stage.subscribe();
      await stage.storeEntries([batch(numbers(3))]);
      const messages = await pull(failing, 3);
      const healthy = await stage.subscribe();
      for (const message of messages) message.nack({ delayMs: 1 });
      const returned = await until(async () => {
        for (const again of await failing.batchReceive({ timeoutMs: 0 })) again.nack({ delayMs: 1 });
        return healthy.stats().queued === 3 && pull(healthy, 3);
      }, EVENTUALLY);
      expect(texts(returned)).to.deep.equal(numbers(3));
      expect(returned[0].redeliveryCount).to.be.above(0);
    });

    for (const subscriptionMode of ['Durable', 'NonDurable']) {
      it(`seeks a ${subscriptionMode} subscription to a message inside a batch`, async () => {
        await stage.subscribe({ subscription: 'keeper' });
        const consumer = await stage.subscribe({ subscriptionMode });
        await stage.storeEntries(inBatches(numbers(15), 5));
        const messages = await pull(consumer, 15);
        consumer.acknowledge(messages);
        await consumer.seek({ messageId: messages[7].id });
        const replayed = await pull(consumer, 8);
        expect(replayed.map(({ id }) => id)).to.deep.equal(messages.slice(7).map(({ id }) => id));
        consumer.acknowledge(replayed);
        await until(async () => (await consumer.backlog()) === 0, EVENTUALLY);
      });
    }
  });
}
