import { expect } from 'chai';
import fc from 'fast-check';
import sinon from 'sinon';
import { platform } from '#platform';
import { ackPrefixLength, StreamDelivery } from '../../../lib/protocols/jetstream/consume/delivery.js';
import { MAX_LINE_BYTES, Parser } from '../../../lib/protocols/jetstream/nats/parser.js';
import { failsWith, range } from '../../support/waiting.js';
import { ackSubject, encodeMessage, parseFrames } from './operations.js';

// FUZZ_SEED and FUZZ_RUNS turn these into a longer search.
const runs = { seed: Number(process.env.FUZZ_SEED ?? 4222), numRuns: Number(process.env.FUZZ_RUNS ?? 100) };

const word = fc
  .string({ unit: 'grapheme', minLength: 1, maxLength: 8 })
  .filter((text) => !/[ \r\n]/.test(text));
const bytes = fc.oneof(
  fc.uint8Array({ maxLength: 30 }).map((array) => Buffer.from(array)),
  fc.constantFrom('\r\n', 'MSG a 1 0\r\n\r\n', 'PING\r\n').map((text) => Buffer.from(text)),
);
const message = fc.record(
  {
    subject: word,
    sid: fc.nat(),
    reply: fc.oneof(fc.constant(''), word, fc.nat().map(ackSubject)),
    headers: bytes,
    data: bytes,
  },
  { noNullPrototype: true },
);
const line = fc.constantFrom('PING', 'PONG', '+OK', "-ERR 'a b c d e f g h'", 'INFO {"name":"é"}');
const operations = fc.array(fc.oneof(message, line), { maxLength: 5 });

const encode = (list) =>
  Buffer.concat(
    list.map((each) => (typeof each === 'string' ? Buffer.from(`${each}\r\n`) : encodeMessage(each))),
  );

function split(whole, cuts) {
  const at = [0, ...cuts.map((cut) => cut % (whole.length + 1)).sort((a, b) => a - b)];
  return at.map((start, index) => whole.subarray(start, at[index + 1]));
}

describe('the NATS parser', () => {
  it('gives back what was encoded, wherever the frames end', () => {
    fc.assert(
      fc.property(operations, fc.array(fc.nat()), (list, cuts) => {
        expect(parseFrames(split(encode(list), cuts))).to.deep.equal(list);
      }),
      runs,
    );
  });

  it('reads the same for every pair of cuts, and a byte at a time', () => {
    const whole = encode(['PING', { reply: 'r', headers: 'h\r\n', data: 'd\n' }, { data: '' }, '+OK']);
    const expected = JSON.stringify(parseFrames([whole]));
    expect(JSON.parse(expected)).to.have.length(4);
    for (const first of range(whole.length)) {
      for (const second of range(first + 1)) {
        expect(JSON.stringify(parseFrames(split(whole, [first, second])))).to.equal(expected);
      }
    }
    expect(JSON.stringify(parseFrames(split(whole, range(whole.length))))).to.equal(expected);
  });

  it('gives only the complete operations of a truncated stream', () => {
    fc.assert(
      fc.property(operations, fc.nat(), (list, cut) => {
        const whole = encode(list);
        const length = cut % (whole.length + 1);
        const complete = list.filter((_, at) => encode(list.slice(0, at + 1)).length <= length);
        expect(parseFrames([whole.subarray(0, length)])).to.deep.equal(complete);
      }),
      runs,
    );
  });

  it('meets damaged bytes with PROTOCOL_ERROR or readable deliveries, the same however they are split', () => {
    const damage = fc.array(fc.tuple(fc.nat(), fc.oneof(fc.nat(255), fc.constantFrom(10, 13, 32, 46, 57))));
    const outcome = (frames) => {
      const seen = [];
      const parser = new Parser({
        line: (text) => seen.push(text),
        message(raw) {
          if (raw.replyEnd === raw.replyStart) return;
          const delivery = new StreamDelivery(raw, { stream: 'S', keyHeader: 'K' }, ackPrefixLength(raw));
          const fields = [
            'id',
            'key',
            'data',
            'properties',
            'publishTime',
            'eventTime',
            'redeliveryCount',
            'topic',
          ];
          seen.push(fields.map((field) => delivery[field]()));
        },
      });
      try {
        for (const frame of frames) parser.push(frame);
      } catch (error) {
        expect(error.code, error.stack).to.equal('PROTOCOL_ERROR');
        seen.push(error.message);
      }
      return seen;
    };
    fc.assert(
      fc.property(operations, damage, fc.array(fc.nat()), (list, changes, cuts) => {
        const whole = encode([{ reply: ackSubject(7), headers: 'NATS/1.0\r\nK: %41\r\n\r\n' }, ...list]);
        for (const [at, byte] of changes) whole[at % whole.length] = byte;
        expect(outcome(split(whole, cuts))).to.deep.equal(outcome([whole]));
      }),
      runs,
    );
  });

  it('takes an absent reply subject with one space or two', () => {
    const [one, two] = parseFrames([Buffer.from('MSG a 1 1\r\nx\r\nMSG a 1  1\r\nx\r\n')]);
    expect(one).to.deep.equal(two).and.include({ subject: 'a', reply: '' });
  });

  for (const text of [
    'MSG a 1',
    'MSG a 1 r x 1',
    'MSG a b c d e f g h 1',
    'MSGS a 1 0',
    'MSG a x 0',
    'MSG a 1 -1',
    'MSG a 1 1e3',
    'HMSG a 1 5 4',
    'MSG a 1 104857601',
    `MSG a 1 ${'9'.repeat(400)}`,
    'MSG a 1 1\r\nxy',
  ]) {
    it(`refuses ${JSON.stringify(text.slice(0, 30))}`, () =>
      failsWith(() => parseFrames([Buffer.from(`${text}\r\n`)]), 'PROTOCOL_ERROR'));
  }

  it('refuses a line that never ends, whole or in pieces', async () => {
    const endless = Buffer.alloc(MAX_LINE_BYTES + 1, 'x');
    await failsWith(() => parseFrames([endless]), 'PROTOCOL_ERROR', 'a line of over');
    await failsWith(() => parseFrames(split(endless, [5, 500, 50_000])), 'PROTOCOL_ERROR', 'a line of over');
  });

  it('allocates nothing for a declared length until the bytes have come', () => {
    const allocate = sinon.spy(platform, 'allocate');
    expect(parseFrames([Buffer.from('MSG a 1 100000000\r\n'), Buffer.alloc(1000)])).to.deep.equal([]);
    expect(Math.max(...allocate.args.flat())).to.be.below(100);
  });

  it('copies a message that comes in small frames once, and one that comes whole never', () => {
    const whole = encodeMessage({ subject: 's'.repeat(20_000), data: Buffer.alloc(1_000_000) });
    const allocate = sinon.spy(platform, 'allocate');
    const copied = () => allocate.args.flat().reduce((sum, length) => sum + length, 0);
    parseFrames([whole]);
    expect(copied()).to.equal(0);
    const [{ data }] = parseFrames(
      split(
        whole,
        range(10_000).map((at) => at * 100),
      ),
    );
    expect(data).to.have.length(1_000_000);
    expect(copied()).to.be.below(whole.length * 1.05);
  });
});
