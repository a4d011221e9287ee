import { expect } from 'chai';
import { Schema } from '../../lib/index.js';
import { record } from '../support/clients.js';
import { openStage, PATIENT, pull, texts } from '../support/stage.js';
import { failsWith, gate, until } from '../support/waiting.js';

export function describeMessageFields(harness) {
  describe('what only some brokers carry', () => {
    let stage;
    beforeEach(() => (stage = openStage(harness)));

    /** Runs the spec where the broker has the feature, and elsewhere checks that `send` refuses it. */
    function withFeature(feature, [value, options], title, spec) {
      if (harness.features[feature]) return it(title, spec);
      it(`refuses ${feature}`, async () => {
        await failsWith((await stage.producer()).send(value, options), 'UNSUPPORTED');
      });
    }

    it('leaves an ordinary message without those fields', async () => {
      const consumer = await stage.subscribe();
      await stage.publish(['']);
      expect((await pull(consumer, 1))[0]).to.include({ isTombstone: false, orderingKey: undefined });
    });

    withFeature('tombstones', [null], 'gives null for a tombstone, or dead-letters it as one', async () => {
      const schema = Schema.json();
      const deadLetter = { topic: harness.newTopic() };
      const nullable = await stage.subscribe({ schema: schema.nullable(), subscription: 'nullable' });
      const strict = await stage.subscribe({ schema, deadLetter });
      const reasons = [];
      strict.on('deadLetter', (_message, reason) => reasons.push(reason));
      const producer = await stage.producer();
      await Promise.all([producer.send(null, { key: 'gone' }), producer.send('1')]);

      const [tombstone] = await pull(nullable, 1);
      expect(tombstone).to.include({ isTombstone: true, value: null, key: 'gone' });
      expect(tombstone.data).to.have.length(0);
      expect((await pull(strict, 1))[0].value).to.equal(1);
      expect(await until(() => reasons[0], PATIENT)).to.include('nullable()');
      const [copy] = await pull(await stage.subscribe({ topic: deadLetter.topic }), 1);
      expect(copy).to.include({ isTombstone: true, key: 'gone' });
    });

    withFeature(
      'orderingKey',
      ['', { orderingKey: 'k' }],
      'orders by the ordering key before the key',
      async () => {
        const started = [];
        const first = gate();
        await stage.subscribe({
          concurrency: 4,
          listener: (message) => (started.push(`${message.text()} ${message.orderingKey}`), first.opened),
        });
        const producer = await stage.producer();
        await producer.send('a', { key: 'one', orderingKey: 'same' });
        await producer.send('b', { key: 'two', orderingKey: 'same' });
        await producer.send('c', { key: 'one', orderingKey: 'other' });
        await until(() => started.length === 2, PATIENT);
        expect(started).to.deep.equal(['a same', 'c other']);
        first.open();
        await stage.backlogReaches(0);
      },
    );

    withFeature(
      'dedupId',
      ['', { dedupId: 'd' }],
      'stores one of several sends with the same dedupId',
      async () => {
        const consumer = await stage.subscribe();
        const producer = await stage.producer();
        const dedupId = `once-${stage.topic}`;
        const ids = [await producer.send('first', { dedupId }), await producer.send('again', { dedupId })];
        await producer.send('last');
        expect(texts(await pull(consumer, 2))).to.deep.equal(['first', 'last']);
        expect(ids[1]).to.equal(ids[0]);
      },
    );

    withFeature('deliverAt', ['', { deliverAt: 1 }], 'holds a message back until deliverAt', async () => {
      const consumer = await stage.subscribe();
      const warnings = record(consumer, 'warning');
      const producer = await stage.producer();
      await producer.send('in an hour', { deliverAt: new Date(Date.now() + 3_600_000) });
      await producer.send('soon', { deliverAt: Date.now() + 300 });
      await producer.send('now');
      expect(texts(await pull(consumer, 2))).to.have.members(['now', 'soon']);
      expect([consumer.stats().received, warnings]).to.deep.equal([2, []]);
    });
  });
}
