import { randomBytes } from 'node:crypto';
import { expect } from 'chai';
import { avro } from '../../../../../lib/avro/index.js';
import { Schema } from '../../../../../lib/index.js';
import { topicPath } from '../../../../brokers/pulsar-harness.js';
import { pull, texts } from '../../../../support/stage.js';
import { keyPair } from '../payload/key-pairs.js';
import { useBinaryPulsar } from './rig.js';

describe('dead letters over pulsar://', () => {
  const { harness, stageWith, stats } = useBinaryPulsar();
  const encryption = () => ({ publicKeys: { a: keyPair('a').publicKey } });
  const decryption = () => ({ privateKey: keyPair('a').privateKey });

  /** A stage whose consumer dead-letters all that it is given. */
  async function rejecting(options, policies) {
    const stage = await stageWith(policies);
    const graveyard = `${stage.topic}-dead`;
    return {
      ...stage,
      graveyard,
      start: () =>
        stage.subscribe({
          deadLetter: { topic: graveyard },
          listener: (message) => message.deadLetter('no'),
          ...options,
        }),
      read: async (count, more) =>
        pull(
          await stage.connect().subscribe({ topic: graveyard, subscription: 'dead-letters', ...more }),
          count,
        ),
    };
  }

  it('are kept, each in an entry of its own, also once their topic has been deleted and made anew', async () => {
    const { start, publish, graveyard, backlogReaches } = await rejecting();
    await start();
    await publish(3);
    await backlogReaches(3, 'dead-letters', graveyard);
    await harness.admin('DELETE', `${topicPath(graveyard)}?force=true`);
    await publish(2);
    await backlogReaches(0);
    await backlogReaches(2, 'dead-letters', graveyard);
  });

  it('are written beside an Exclusive reader, which is the only consumer of their subscription', async () => {
    const { start, publish, graveyard, client } = await rejecting();
    const reader = await client.subscribe({
      topic: graveyard,
      subscription: 'dead-letters',
      subscriptionType: 'Exclusive',
    });
    await start();
    await publish(['a']);
    expect(texts(await pull(reader, 1))).to.deep.equal(['a']);
    expect((await stats(graveyard)).subscriptions['dead-letters'].consumers).to.have.length(1);
  });

  it("may be over the broker's size limit", async () => {
    const { start, createProducer, read } = await rejecting();
    const data = randomBytes(6_000_000);
    await start();
    await (await createProducer({ chunking: true })).send(data);
    expect(data.equals((await read(1))[0].data)).to.equal(true);
  });

  for (const [how, options] of [
    ['was decrypted', () => ({ decryption: decryption() })],
    ['could not be decrypted', () => ({})],
  ]) {
    it(`stay encrypted, and readable with the key, if their message ${how}`, async () => {
      const { start, createProducer, read, graveyard, backlogReaches } = await rejecting(options(), {
        encryption_required: true,
      });
      await start();
      const producer = await createProducer({ encryption: encryption(), compression: 'LZ4' });
      await Promise.all(['secret 1', 'secret 2'].map((text) => producer.send(text)));
      await backlogReaches(0);
      const [raw] = await read(1, { subscription: 'spy', decryption: { onFailure: 'Consume' } });
      expect([raw.topic.endsWith(graveyard), raw.data.includes('secret')]).to.deep.equal([true, false]);
      expect(texts(await read(2, { decryption: decryption() }))).to.deep.equal(['secret 1', 'secret 2']);
    });
  }

  describe('of messages with a schema', () => {
    const order = (...fields) => ({
      type: 'record',
      name: 'Order',
      fields: [{ name: 'id', type: 'int' }, ...fields],
    });
    const [OLD, NEW] = [order(), order({ name: 'note', type: 'string', default: 'none' })];
    const values = (messages) => messages.map(({ value }) => value);

    it("have their writer's schema, also where schemas are enforced, and keep it through a redrive", async () => {
      const stage = await rejecting({}, { schema_validation_enforced: true });
      const older = await stage.createProducer({ schema: avro(OLD) });
      const newer = await stage.createProducer({ schema: avro(NEW) });
      const sent = [{ id: 1, note: 'rush' }, { id: 2 }];
      // The second consumer meets a dead-letter topic that has a schema, under another version than the original's.
      for (const [at, producer] of [newer, older].entries()) {
        const consumer = await stage.start();
        await producer.send(sent[at]);
        await stage.backlogReaches(0);
        await consumer.close();
      }
      expect(values(await stage.read(2, { subscription: 'any', schema: avro() }))).to.deep.equal(sent);
      const resolved = [sent[0], { id: 2, note: 'none' }];
      expect(values(await stage.read(2, { subscription: 'new', schema: avro(NEW) }))).to.deep.equal(resolved);

      await stage.client.redrive({ topic: stage.graveyard });
      expect(values(await pull(await stage.subscribe({ schema: avro(NEW) }), 2))).to.deep.equal(resolved);
    });

    it('are stored without it, with a warning, if their topic refuses it', async () => {
      const { createProducer, start, read, graveyard, logger } = await rejecting();
      await createProducer({ topic: graveyard, schema: Schema.string() });
      const producer = await createProducer({ schema: avro(OLD) });
      await start();
      await producer.send({ id: 1 });
      const [letter] = await read(1);
      expect([letter.data, letter.schemaVersion]).to.deep.equal([Buffer.of(2), undefined]);
      expect(logger.lines.map(({ message }) => message).join()).to.include('without their schema version');
    });
  });
});
