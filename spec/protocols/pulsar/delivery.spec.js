import { expect } from 'chai';
import fc from 'fast-check';
import { readFrame } from '../../../lib/protocols/pulsar/websocket/delivery.js';
import { positionOf } from '../../../lib/protocols/pulsar/message-id.js';
import { failsWith } from '../../support/waiting.js';
import { ids, messageFrame } from './fake-link.js';

// For a longer search: FUZZ_RUNS=200000 FUZZ_SEED=7 npx mocha --timeout 0 spec/protocols/pulsar/delivery.spec.js
const runs = { seed: Number(process.env.FUZZ_SEED ?? 1), numRuns: Number(process.env.FUZZ_RUNS ?? 150) };

const bytesOf = (frame) => Buffer.from(JSON.stringify(frame));

function read(bytes) {
  const delivery = readFrame(bytes, { topic: { name: 'orders' } });
  if (!delivery) return undefined;
  const fields = ['id', 'topic', 'key', 'data', 'properties', 'publishTime', 'eventTime', 'redeliveryCount'];
  return { size: delivery.size, ...Object.fromEntries(fields.map((field) => [field, delivery[field]()])) };
}

/** The message, or the code of the error. Anything but a MillraceError fails the spec. */
function outcome(bytes) {
  try {
    return read(bytes);
  } catch (error) {
    if (error.name !== 'MillraceError') throw error;
    return error.code;
  }
}

const text = fc.oneof(
  fc.stringMatching(/^[a-z0-9 -]{0,12}$/),
  fc.string({ unit: 'binary', maxLength: 8 }),
  fc.constantFrom('__proto__', 'constructor', '","key":"', '\r\n', '\\'),
);
const time = fc.integer({ min: 1, max: 8.64e15 });
const message = fc.record({
  id: fc.base64String({ minLength: 8, maxLength: 40 }),
  data: fc.uint8Array({ maxLength: 40 }).map((bytes) => Buffer.from(bytes)),
  properties: fc.array(fc.tuple(text, text), { maxLength: 2 }).map(Object.fromEntries),
  publishTime: time,
  redeliveryCount: fc.nat(),
  eventTime: fc.option(time, { nil: undefined, freq: 2 }),
  key: fc.option(text, { nil: undefined, freq: 2 }),
});
const frameOf = ({ id, data, properties, publishTime, redeliveryCount, eventTime, key }) => ({
  messageId: id,
  payload: data.toString('base64'),
  properties,
  publishTime: new Date(publishTime).toISOString(),
  redeliveryCount,
  eventTime: eventTime && new Date(eventTime).toISOString(),
  key,
});

describe('Pulsar frames', () => {
  it('give back every field, in any layout', () => {
    fc.assert(
      fc.property(message, (sent) => {
        const frame = frameOf(sent);
        const reversed = Object.fromEntries([['added', [{}]], ...Object.entries(frame).reverse()]);
        const expected = { ...sent, topic: 'orders', size: sent.data.length };
        expect(read(bytesOf(frame))).to.deep.equal(expected);
        expect(read(Buffer.from(JSON.stringify(reversed, null, 1)))).to.deep.equal(expected);
        expect(read(Buffer.from(JSON.stringify(frame).replaceAll('/', '\\/')))).to.deep.equal(expected);
      }),
      runs,
    );
  });

  it('are refused when cut short anywhere', () => {
    fc.assert(
      fc.property(message, fc.nat(), (sent, cut) => {
        const bytes = bytesOf(frameOf(sent));
        expect(outcome(bytes.subarray(0, cut % bytes.length))).to.equal('PROTOCOL_ERROR');
      }),
      runs,
    );
  });

  it('mean the same on the quick path as to JSON.parse, however they are damaged', () => {
    const byte = fc.oneof(fc.nat(255), fc.constantFrom(...Buffer.from('"\\,:{}=0 \n')));
    const edits = fc.array(fc.tuple(fc.nat(), fc.nat(2), fc.array(byte, { maxLength: 2 })), { maxLength: 3 });
    fc.assert(
      fc.property(message, edits, (sent, damage) => {
        const bytes = [...bytesOf(frameOf(sent))];
        for (const [at, removed, added] of damage) bytes.splice(at % bytes.length, removed, ...added);
        // A leading space keeps a frame off the quick path.
        expect(outcome(Buffer.from(bytes))).to.deep.equal(outcome(Buffer.from([0x20, ...bytes])));
      }),
      runs,
    );
  });

  it('give well-typed fields or PROTOCOL_ERROR, whatever a field holds', () => {
    const field = fc.constantFrom(
      ...Object.keys(messageFrame()),
      'key',
      'eventTime',
      'endOfTopic',
      '__proto__',
    );
    fc.assert(
      fc.property(field, fc.jsonValue({ maxDepth: 2 }), (name, value) => {
        const result = outcome(bytesOf(messageFrame({ [name]: value })));
        if (result === 'PROTOCOL_ERROR') return;
        expect(result.id).to.match(/^[\w+/=]+$/);
        expect(result.key ?? '').to.be.a('string');
        expect(result.eventTime ?? 0).to.be.finite;
        expect(result.redeliveryCount).to.be.at.least(0);
        expect(result.properties).to.be.an('object');
        for (const property of Object.values(result.properties)) expect(property).to.be.a('string');
      }),
      runs,
    );
  });

  it('name the message and the field that is malformed, without quoting the payload', async () => {
    const faults = {
      payload: 'secret!!',
      properties: { a: 1 },
      publishTime: 5,
      redeliveryCount: 1e300,
      key: {},
    };
    for (const [field, value] of Object.entries(faults)) {
      const bytes = bytesOf(messageFrame({ [field]: value }));
      const error = await failsWith(
        () => read(bytes),
        'PROTOCOL_ERROR',
        `${ids.plain} of orders has a malformed ${field}`,
      );
      expect(error.message).not.to.include('secret');
    }
  });

  it('refuse an id that could break out of an ack', () => {
    for (const messageId of ['CAMQ","type":"unsubscribe', '', 'A'.repeat(5000)]) {
      expect(outcome(bytesOf(messageFrame({ messageId })))).to.equal('PROTOCOL_ERROR');
    }
  });

  it('keep __proto__ as a property like any other', () => {
    for (const value of ['x', 'needs\nescapes']) {
      const { properties } = read(bytesOf(messageFrame({ properties: { ['__proto__']: value } })));
      expect(Object.entries(properties)).to.deep.equal([['__proto__', value]]);
      expect(Object.getPrototypeOf(properties)).to.equal(Object.prototype);
    }
  });

  it('take huge values and deep nesting in their stride', () => {
    const properties = Object.fromEntries(Array.from({ length: 10_000 }, (_, index) => [`p${index}`, '']));
    const huge = read(bytesOf(messageFrame({ payload: 'AAAA'.repeat(2_000_000), properties })));
    expect([huge.size, Object.keys(huge.properties).length]).to.deep.equal([6_000_000, 10_000]);
    expect(outcome(Buffer.from('['.repeat(200_000)))).to.equal('PROTOCOL_ERROR');
    expect(outcome(Buffer.from(`{"messageId":"${'A'.repeat(200_000)}`))).to.equal('PROTOCOL_ERROR');
  });

  it("read times in the server's zone, with any fraction and any year", () => {
    const eventTime = (text) => read(bytesOf(messageFrame({ eventTime: text }))).eventTime;
    expect(eventTime('2026-01-05T09:30:07.84+01:00')).to.equal(Date.UTC(2026, 0, 5, 8, 30, 7, 840));
    expect(eventTime('2026-01-05T09:30:07Z')).to.equal(Date.UTC(2026, 0, 5, 9, 30, 7));
    expect(eventTime('+55840-11-09T03:43:20.123+05:30')).to.equal(1_700_000_000_000_123);
    expect(eventTime('-0001-01-01T00:00:00Z')).to.equal(Date.UTC(-1, 0, 1));
    expect(eventTime('soon')).to.equal(undefined);
  });

  it('tell the answer to a probe from a message by its keys', () => {
    expect(read(bytesOf({ endOfTopic: false }))).to.equal(undefined);
    for (const other of [{}, null, [], 7]) expect(outcome(bytesOf(other))).to.equal('PROTOCOL_ERROR');
  });
});

describe('Pulsar message ids', () => {
  const varint = (value) =>
    value < 128n ? [Number(value)] : [Number(value & 127n) | 128, ...varint(value >> 7n)];

  it('give their position, with all 64 bits', () => {
    const long = fc.bigInt({ min: 0n, max: 2n ** 63n - 1n });
    const index = fc.integer({ min: -1, max: 2 ** 31 - 1 });
    fc.assert(
      fc.property(
        fc.record({ ledgerId: long, entryId: long, partition: index, batchIndex: index }),
        (position) => {
          const bytes = Object.values(position).flatMap((value, at) => [
            (at + 1) << 3,
            ...varint(BigInt.asUintN(64, BigInt(value))),
          ]);
          expect(positionOf(Buffer.from([...bytes, 42, 1, 0]).toString('base64'))).to.deep.equal({
            ...position,
          });
        },
      ),
      runs,
    );
  });

  it('of a chunked message lead to its first chunk', () => {
    expect(positionOf('CAgQAzAAOgYICBABMAA=')).to.deep.equal({
      ledgerId: 8n,
      entryId: 1n,
      partition: -1,
      batchIndex: -1,
    });
  });

  it('give a whole position or none for any bytes', () => {
    fc.assert(
      fc.property(fc.uint8Array({ maxLength: 30 }), (bytes) => {
        const position = positionOf(Buffer.from([8, 1, ...bytes]).toString('base64'));
        if (position)
          expect([typeof position.ledgerId, typeof position.entryId]).to.deep.equal(['bigint', 'bigint']);
      }),
      runs,
    );
    for (const id of ['', '12:7', 'CAMQ', 'CAMQADr/////Dw==']) expect(positionOf(id), id).to.equal(undefined);
  });
});
