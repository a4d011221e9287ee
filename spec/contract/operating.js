import { expect } from 'chai';
import { numbers, openStage, PATIENT, pull, texts } from '../support/stage.js';
import { failsWith, until } from '../support/waiting.js';

export function describeOperating(harness) {
  describe('operating', () => {
    let stage;
    beforeEach(() => (stage = openStage(harness)));

    /** One by one, so that each is an entry of its own on Pulsar. */
    async function publishSingly(values, topic) {
      const ids = [];
      for (const value of values) ids.push(...(await stage.publish([value], { topic })));
      return ids;
    }
    /** A subscription that reads nothing, so that the broker keeps what is published. */
    const keepMessages = async (options) => (await stage.subscribe(options)).close();

    it('counts the backlog, with a consumer and without one', async () => {
      const consumer = await stage.subscribe();
      await publishSingly(numbers(5));
      consumer.acknowledge(await pull(consumer, 2));
      await until(async () => (await consumer.backlog()) === 3, PATIENT);
      await consumer.close();
      expect(await stage.client.backlog({ topic: stage.topic, subscription: 'work' })).to.equal(3);
      expect(texts(await pull(await stage.subscribe(), 3))).to.have.members(['2', '3', '4']);
    });

    for (const subscriptionMode of ['Durable', 'NonDurable']) {
      const job = { subscriptionMode, subscription: 'job', initialPosition: 'Earliest', stopAtEnd: true };

      it(`stops a ${subscriptionMode} consumer at the end, nacked messages included and later ones not`, async () => {
        await keepMessages();
        await stage.publish(30);
        const done = [];
        const consumer = await stage.subscribe({
          ...job,
          async listener(message) {
            if (message.text() === '0') await stage.publish(['later']);
            if (message.text() === '7' && message.redeliveryCount === 0) message.nack({ delayMs: 50 });
            else done.push(message.text());
          },
        });
        expect(await consumer.closed).to.not.have.property('error');
        expect(done).to.have.members(numbers(30));
      });

      it(`stops a ${subscriptionMode} consumer at once when there is nothing`, async () => {
        await keepMessages();
        const consumer = await stage.subscribe(job);
        expect(await consumer[Symbol.asyncIterator]().next()).to.include({ done: true });
      });

      it(`starts a new ${subscriptionMode} subscription at a message or a date`, async () => {
        await keepMessages();
        const ids = await publishSingly(['a', 'b']);
        const [, { publishTime }] = await pull(await stage.subscribe(), 2);
        await until(() => Date.now() > publishTime + 2);
        const date = new Date();
        await until(() => Date.now() > date.getTime() + 2);
        await publishSingly(['c']);

        const from = (subscription, initialPosition) =>
          stage.subscribe({ subscriptionMode, subscription, initialPosition });
        expect(texts(await pull(await from('id', { messageId: ids[1] }), 2))).to.deep.equal(['b', 'c']);
        expect(texts(await pull(await from('date', date), 1))).to.deep.equal(['c']);
      });
    }

    it('does not move a subscription that exists to initialPosition', async () => {
      await keepMessages();
      const ids = await publishSingly(['a', 'b']);
      const consumer = await stage.subscribe({ initialPosition: { messageId: ids[1] } });
      expect(texts(await pull(consumer, 2))).to.deep.equal(['a', 'b']);
    });

    if (!harness.features.topicsPattern) {
      it('refuses topicsPattern, naming wildcards', async () => {
        await failsWith(
          stage.client.subscribe({ topicsPattern: /a.*/, subscription: 's' }),
          'UNSUPPORTED',
          'ildcard',
        );
      });
      return;
    }

    it('follows topicsPattern to new topics, from their first message, but not to its dead letters', async () => {
      const named = (suffix) => `${stage.topic}-${suffix}`;
      await keepMessages({ topic: named('old') });
      await stage.publish(['old'], { topic: named('old') });
      await stage.publish(['unmatched'], { topic: named('old-1') });
      const consumer = await stage.client.subscribe({
        topicsPattern: new RegExp(named('[a-z]+'), 'g'),
        subscription: 'work',
        discoveryIntervalMs: 100,
        deadLetter: { topic: named('dead') },
      });
      const [old] = await pull(consumer, 1);
      old.deadLetter('bad');
      await until(() => consumer.stats().deadLettered === 1, PATIENT);
      await stage.publish(['new'], { topic: named('new') });
      expect(texts([old, ...(await pull(consumer, 1))])).to.deep.equal(['old', 'new']);
      expect(consumer.stats().received).to.equal(2);
    });
  });
}
