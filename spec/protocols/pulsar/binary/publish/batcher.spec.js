import { expect } from 'chai';
import fc from 'fast-check';
import { Batcher } from '../../../../../lib/protocols/pulsar/binary/publish/batcher.js';
import { Journal } from '../../../../../lib/protocols/pulsar/binary/publish/journal.js';
import { range } from '../../../../support/waiting.js';
import { outgoing, textsOf } from './outgoing.js';

const ROOM = 1_000_000;
const RUNS = { seed: 14, numRuns: 500 };
const keyed = (keys) => Array.from(keys, (key, at) => outgoing(key + at, { key }));
const batches = (messages, spec = {}, room = ROOM) =>
  new Batcher(spec).entriesOf(messages, room).map(textsOf);
const idsOf = (entries) => entries.map((entry) => [entry.firstSequenceId, entry.lastSequenceId]);

describe("a Pulsar producer's batches", () => {
  it('hold one key each, and are numbered in the order in which they are written', () => {
    const entries = new Batcher({}).entriesOf(keyed('abacb'), ROOM);
    expect(entries.map(textsOf)).to.deep.equal([['a0', 'a2'], ['b1', 'b4'], ['c3']]);
    expect(idsOf(entries).join(' ')).to.equal('0,1 2,3 4,4');
    expect(entries.map(({ isBatch }) => isBatch)).to.deep.equal([true, true, false]);
  });

  it('keep the order of each key and each ordering key', () => {
    const name = fc.constantFrom(undefined, '', 'a', 'b');
    const fields = fc.record({
      key: name,
      orderingKey: name,
      deliverAt: fc.constantFrom(undefined, undefined, 1),
    });
    fc.assert(
      fc.property(fc.array(fields, { maxLength: 30 }), (all) => {
        const messages = all.map((each, at) => outgoing(String(at), each));
        const entries = new Batcher({}).entriesOf(messages, ROOM);
        const written = entries.flatMap((entry) => entry.messages);
        expect(written).to.have.members(messages);
        for (const entry of entries) {
          expect(new Set(entry.messages.map((each) => `${each.key}/${each.orderingKey}`)).size).to.equal(1);
        }
        for (const shared of ['', 'a', 'b']) {
          const hasIt = ({ key, orderingKey }) => key === shared || orderingKey === shared;
          expect(written.filter(hasIt)).to.have.ordered.members(messages.filter(hasIt));
        }
      }),
      RUNS,
    );
  });

  it('keep call order across keys with keepOrder, or when the caller does the numbering', () => {
    const inOrder = [['a0', 'a1'], ['b2'], ['a3']];
    const numbered = keyed('aaba').map((message, at) => ({ ...message, sequenceId: at * 10 }));
    expect(batches(keyed('aaba'), { batching: { keepOrder: true } })).to.deep.equal(inOrder);
    expect(batches(keyed('aaba'), { initialSequenceId: 5 })).to.deep.equal(inOrder);
    expect(batches(numbered)).to.deep.equal(inOrder);
  });

  it("end at maxMessages, at maxBytes, and where properties would pass the broker's limit", () => {
    const inPairs = [['a0', 'a1'], ['a2']];
    const padded = keyed('aaa').map((message) => ({ ...message, properties: { pad: '注'.repeat(1000) } }));
    expect(batches(keyed('aaa'), { batching: { maxMessages: 2 } })).to.deep.equal(inPairs);
    expect(batches(keyed('aaa'), { batching: { maxBytes: 5 } })).to.deep.equal(inPairs);
    expect(batches(padded, {}, 7000)).to.deep.equal(inPairs);
  });

  it('leave out delayed messages, those with replicateTo, copies and dead letters', () => {
    for (const fields of [{ deliverAt: 0 }, { replicateTo: [] }, { origin: {} }]) {
      const messages = [outgoing('a'), outgoing('b', fields), outgoing('c')];
      expect(batches(messages)).to.deep.equal([['a'], ['b'], ['c']]);
    }
    expect(batches(keyed('aba'), { retained: true })).to.deep.equal([['a0'], ['b1'], ['a2']]);
  });

  it('hold a lone message only when maxMessages asks for batches', () => {
    const isBatch = (batching) => new Batcher({ batching }).entriesOf(keyed('a'), ROOM)[0].isBatch;
    expect([undefined, { maxMessages: 1 }, { maxMessages: 2 }].map(isBatch)).to.deep.equal([
      false,
      false,
      true,
    ]);
  });

  it("are numbered on from the broker's last id, and never straddle it", () => {
    const idsAfter = (spec, last) => {
      const batcher = new Batcher(spec);
      batcher.resumeAfter(last);
      return idsOf(batcher.entriesOf(keyed('aaaa'), ROOM)).join(' ');
    };
    expect(idsAfter({}, 5)).to.equal('6,9');
    expect(idsAfter({ initialSequenceId: 3 }, 5)).to.equal('4,4 5,5 6,7');
  });

  it('reach a deduplicating broker once each and in order, however links end and the core slices', () => {
    const link = fc.record({
      slice: fc.integer({ min: 1, max: 9 }),
      slices: fc.nat(6),
      stored: fc.nat(9),
      heard: fc.nat(9),
    });
    const lastLink = { slice: 7, slices: 99, stored: 99, heard: 99 };
    fc.assert(
      fc.property(fc.array(fc.constantFrom(...'abc'), { maxLength: 40 }), fc.array(link), (keys, links) => {
        const [batcher, journal, messages] = [new Batcher({}), new Journal(), keyed(keys)];
        const topic = [];
        let highest = -1;
        for (const { slice, slices, stored, heard } of [...links, lastLink]) {
          expect(batcher.resumeAfter(highest)).to.equal(false);
          journal.rewind(highest);
          const pending = messages.filter(({ isPending }) => isPending);
          const written = range(slices).flatMap((at) => {
            const { repeated, fresh } = journal.sort(pending.slice(at * slice, (at + 1) * slice));
            return [...repeated, ...batcher.entriesOf(fresh, ROOM)];
          });
          for (const entry of written) journal.add(entry, 1);
          for (const entry of written.slice(0, stored)) {
            if (entry.firstSequenceId > highest) topic.push(...entry.messages);
            highest = Math.max(highest, entry.lastSequenceId);
          }
          for (const { firstSequenceId } of written.slice(0, Math.min(stored, heard))) {
            for (const message of journal.answer(firstSequenceId).entry.messages) message.isPending = false;
          }
        }
        for (const key of 'abc') {
          const hasKey = (message) => message.key === key;
          expect(topic.filter(hasKey)).to.have.ordered.members(messages.filter(hasKey));
        }
      }),
      RUNS,
    );
  });

  it('are repeated whole while one of their messages is wanted, and not at all after that', () => {
    const [journal, messages] = [new Journal(), keyed('aabb')];
    for (const entry of new Batcher({}).entriesOf(messages, ROOM)) journal.add(entry, 1);
    for (const timedOut of messages.slice(0, 3)) timedOut.isPending = false;
    journal.rewind(-1);
    expect(journal.sort([messages[3]]).repeated.map(textsOf)).to.deep.equal([['b2', 'b3']]);
  });

  it('are found by their first or last id, in whatever order the answers come', () => {
    const journal = new Journal();
    for (const entry of new Batcher({}).entriesOf(keyed('aabbc'), ROOM)) journal.add(entry, 1);
    const answered = [3, 99, 4, 0, 0].map((id) => journal.answer(id)?.entry.firstSequenceId);
    expect(answered).to.deep.equal([2, undefined, 4, 0, undefined]);
  });
});
