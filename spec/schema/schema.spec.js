import { expect } from 'chai';
import { z } from 'zod';
import { Schema } from '../../lib/index.js';
import { record } from '../support/clients.js';
import { embeddedStage } from '../support/embedded.js';
import { pull } from '../support/stage.js';
import { failsWith, until, work } from '../support/waiting.js';

const order = z.object({ total: z.number(), placed: z.iso.date().transform((day) => new Date(day)) });
/** Takes longer over smaller numbers, and refuses zero. */
const slowly = z.number().refine((number) => work(6 - 2 * number).then(() => number !== 0));

describe('schemas', () => {
  let stage;
  beforeEach(async () => (stage = await embeddedStage()));
  const producerOf = (schema) => stage.client.createProducer({ topic: stage.topic, schema });
  const values = async (consumer, count) => (await pull(consumer, count)).map(({ value }) => value);

  const roundTrips = {
    string: [Schema.string(), ['', '\ufeffЖанна 🙂']],
    json: [Schema.json(), [null, 0, { list: [1, 'two'] }]],
    msgpack: [Schema.msgpack(), [null, { when: new Date(5), bytes: Buffer.from([1, 2]), list: [1.5] }]],
  };
  for (const [name, [schema, sent]] of Object.entries(roundTrips)) {
    it(`carry ${name} values both ways`, async () => {
      const producer = await producerOf(schema);
      await Promise.all(sent.map((value) => producer.send(value)));
      expect(await values(await stage.subscribe({ schema }), sent.length)).to.deep.equal(sent);
    });

    it(`never hand out bytes that are not ${name}, and nack them with a warning`, async () => {
      const consumer = await stage.subscribe({ schema });
      const warnings = record(consumer, 'warning');
      await stage.publish([Buffer.from([0xc1, 0xff])]);
      await (await producerOf(schema)).send(sent[0]);
      expect(await values(consumer, 1)).to.deep.equal([sent[0]]);
      expect([warnings[0].code, consumer.stats().nacked]).to.deep.equal(['DECODE_FAILED', 1]);
    });
  }

  it("give a zod schema's output as the value, and name the field that does not fit", async () => {
    const consumer = await stage.subscribe({ schema: Schema.json(order) });
    const warnings = record(consumer, 'warning');
    await stage.publish(['{"total":"12","placed":"2026-01-02"}', '{"total":12,"placed":"2026-01-02"}']);
    expect(await values(consumer, 1)).to.deep.equal([{ total: 12, placed: new Date('2026-01-02') }]);
    expect(warnings[0].message).to.match(/schema: total: /);
  });

  it('accept JSON with a byte-order mark', async () => {
    await stage.publish(['\ufeff{"a":1}']);
    const [message] = await pull(await stage.subscribe({ schema: Schema.json() }), 1);
    expect([message.value, message.json()]).to.deep.equal([{ a: 1 }, { a: 1 }]);
  });

  it('keep order with an asynchronous validator, in both directions', async () => {
    const producer = await producerOf(Schema.msgpack(slowly));
    const sends = [1, 0, 2, 3].map((number) => producer.send(number));
    const closed = producer.close();
    await failsWith(sends[1], 'INVALID_OPTION');
    await closed;
    await (await producerOf(Schema.msgpack())).send(0);
    const seen = [];
    const consumer = await stage.subscribe({
      schema: Schema.msgpack(slowly),
      concurrency: 4,
      listener: ({ value }) => void seen.push(value),
    });
    await until(() => consumer.stats().nacked === 1);
    expect(seen).to.deep.equal([1, 2, 3]);
  });

  it('refuse to send what a consumer would refuse, or what cannot be encoded', async () => {
    const cyclic = {};
    cyclic.self = cyclic;
    const cases = [
      [Schema.json(order), { total: 'many' }, 'total'],
      [Schema.json(), undefined, 'JSON'],
      [Schema.json(), cyclic, 'circular'],
      [Schema.string(), 5, 'a string'],
      [Schema.bytes(), { total: 12 }, 'Schema.json()'],
    ];
    for (const [schema, value, text] of cases) {
      await failsWith((await producerOf(schema)).send(value), 'INVALID_OPTION', text);
    }
  });

  it('take only a Standard Schema validator', async () => {
    await failsWith(() => Schema.json({ parse() {} }), 'INVALID_OPTION', 'Standard Schema');
  });
});
