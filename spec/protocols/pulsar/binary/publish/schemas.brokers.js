import { expect } from 'chai';
import { avro } from '../../../../../lib/avro/index.js';
import { Schema } from '../../../../../lib/index.js';
import { pull } from '../../../../support/stage.js';
import { failsWith } from '../../../../support/waiting.js';
import { useBinaryPulsar } from './rig.js';

const order = (...fields) => ({
  type: 'record',
  name: 'Order',
  fields: [{ name: 'id', type: 'long' }, ...fields],
});
const [OLD, NEW] = [order(), order({ name: 'note', type: 'string', default: 'none' })];

describe("Pulsar's schema registry", () => {
  const { stageWith } = useBinaryPulsar();

  it('lets each reader read each version, batched or not', async () => {
    const { createProducer, subscribe } = await stageWith({ partitions: 2 });
    for (const definition of [OLD, NEW]) {
      const producer = await createProducer({ schema: avro(definition) });
      const send = (id) => producer.send({ id, note: 'rush' }, { key: 'k' });
      await Promise.all([send(1), send(2)]);
      await send(3);
    }
    const read = async (subscription, schema) => pull(await subscribe({ subscription, schema }), 6);
    const values = (messages) => messages.map(({ value }) => value);
    const orders = (fields) => [1, 2, 3].map((id) => ({ id, ...fields }));

    const asWritten = await read('any', avro());
    expect(asWritten.map(({ schemaVersion }) => schemaVersion)).to.deep.equal([0, 0, 0, 1, 1, 1]);
    expect(values(asWritten)).to.deep.equal([...orders(), ...orders({ note: 'rush' })]);
    expect(values(await read('old', avro(OLD)))).to.deep.equal([...orders(), ...orders()]);
    expect(values(await read('new', avro(NEW)))).to.deep.equal([
      ...orders({ note: 'none' }),
      ...orders({ note: 'rush' }),
    ]);
  });

  it('refuses a producer or consumer whose schema does not agree', async () => {
    const { createProducer, subscribe } = await stageWith();
    await createProducer({ schema: avro(OLD) });
    for (const schema of [avro(order({ name: 'total', type: 'int' })), Schema.json(OLD)]) {
      await failsWith(createProducer({ schema }), 'SCHEMA_REFUSED');
      await failsWith(subscribe({ schema }), 'SCHEMA_REFUSED');
    }
  });

  const asJson = {
    encode: (value) => Buffer.from(JSON.stringify(value)),
    decode: (data) => JSON.parse(data),
  };
  for (const [name, schema, value] of [
    ['string()', Schema.string(), 'é'],
    ['json(definition)', Schema.json(OLD), { id: 1 }],
    [
      'custom()',
      Schema.custom({ ...asJson, definition: { type: 'Protobuf', definition: JSON.stringify(OLD) } }),
      { id: 1 },
    ],
  ]) {
    it(`admits Schema.${name} where schemas are enforced, and then no producer without one`, async () => {
      const { createProducer, subscribe } = await stageWith({ schema_validation_enforced: true });
      await (await createProducer({ schema })).send(value);
      await failsWith(createProducer(), 'SCHEMA_REFUSED');
      const [message] = await pull(await subscribe({ schema }), 1);
      expect([message.value, message.schemaVersion]).to.deep.equal([value, 0]);
    });
  }
});
