import { expect } from 'chai';
import fc from 'fast-check';
import * as clusterApis from '../../../lib/protocols/kafka/wire/cluster-apis.js';
import { encodeRequest, FrameSplitter } from '../../../lib/protocols/kafka/wire/frames.js';
import * as groupApis from '../../../lib/protocols/kafka/wire/group-apis.js';
import * as logApis from '../../../lib/protocols/kafka/wire/log-apis.js';
import * as memberData from '../../../lib/protocols/kafka/wire/member-data.js';
import { TopicId, topicIdRequest } from '../../../lib/protocols/kafka/wire/topic-id.js';
import { decode, encode, int64 } from '../../../lib/protocols/kafka/wire/types.js';
import { int } from './record-bytes.js';

const hex = (text) => Buffer.from(text.replaceAll(/\s/g, ''), 'hex');
const APIS = Object.values({ ...clusterApis, ...groupApis, ...logApis, TopicId }).filter(({ key }) => key);
const SEEDED = { seed: 22, numRuns: 300 };

describe("Kafka's requests and answers", () => {
  it('frames a request, with null for an absent string and partitions gathered by topic', () => {
    const at = (topic, partition) => ({ topic, partition, offset: 2 ** 32 + 5, epoch: -1, metadata: 'é' });
    const partitions = [at('a', 1), at('b', 0), at('a', 0)];
    const body = { group: 'g', generation: 3, memberId: 'm', instanceId: null, partitions };
    const commit = '0000000100000005 ffffffff 0002c3a9';
    expect(encodeRequest(groupApis.OffsetCommit, body, 9, 'c')).to.deep.equal(
      hex(`00000065 0008 0007 00000009 000163  000167 00000003 00016d ffff  00000002
           000161 00000002 00000001 ${commit} 00000000 ${commit}  000162 00000001 00000000 ${commit}`),
    );
  });

  it("reads a fetch's answer, with null lists and records as empty", () => {
    const bytes = hex(`00000000 0000 00000000 00000001 000161 00000001 00000002 0001
                       ffffffffffffffff 0000000000000007 0000000000000001 ffffffff ffffffff ffffffff`);
    const [partition] = decode(logApis.Fetch.answer, bytes).partitions;
    expect(partition).to.include({ topic: 'a', partition: 2, error: 1, highWatermark: -1, lastStable: 7 });
    expect([partition.aborted, partition.records]).to.deep.equal([[], Buffer.alloc(0)]);
  });

  it("asks for a topic's id in the flexible encoding, and passes over tagged fields", () => {
    const name = 'x'.repeat(200);
    const written = `c901 ${'78'.repeat(200)}`;
    expect(encode(TopicId.request, topicIdRequest(name))).to.deep.equal(
      hex(`00 02 ${'00'.repeat(16)} ${written} 00  00 00 00 00`),
    );
    const id = '0f'.repeat(16);
    const answer = hex(
      `01 05 02 abcd  00000000 02 00000001 0268 00002384 00 00  00 00000001 02 0000 ${written} ${id} ff`,
    );
    expect(decode(TopicId.answer, answer)).to.include({ error: 0, name, id });
  });

  it("reads a fetch's answer by topic id, past the tagged fields of a partition", () => {
    const id = '0f'.repeat(16);
    const bounds = '0000000000000009 0000000000000007 0000000000000001';
    const bytes = hex(`00 00000000 0000 00000000 02 ${id} 03
                       00000002 0006 ${bounds} 00 ffffffff 00  01 01 09 000000010000000500
                       00000003 0000 ${bounds} 02 0000000000000004 0000000000000005 00 ffffffff 03abcd 00  00 00`);
    const [refused, served] = decode(logApis.FetchById.answer, bytes).partitions;
    expect(refused).to.deep.include({
      topic: id,
      partition: 2,
      error: 6,
      aborted: [],
      records: Buffer.alloc(0),
    });
    expect(served).to.deep.include({ topic: id, partition: 3, lastStable: 7, records: hex('abcd') });
    expect(served.aborted[0]).to.include({ producerId: 4, firstOffset: 5 });
  });

  it('keeps every safe integer through an int64', () => {
    fc.assert(
      fc.property(fc.maxSafeInteger(), (value) => {
        expect(encode(int64, value)).to.deep.equal(int(8, value));
        expect(decode(int64, int(8, value))).to.equal(value);
      }),
      SEEDED,
    );
  });

  it("reads other clients' member data: a later version's, and kafkajs's that overstates its own", () => {
    const topics = '00000001 000161 ffffffff';
    const version3 = hex(`0003 ${topics} 00000001 000161 00000001 00000004  00000007 ffff`);
    expect(memberData.decodeInterest(version3)).to.deep.equal({
      topics: ['a'],
      owned: [{ topic: 'a', partition: 4 }],
    });
    expect(memberData.decodeInterest(hex(`0001 ${topics}`))).to.deep.equal({ topics: ['a'], owned: [] });
    expect(memberData.decodeShare(Buffer.alloc(0)).places).to.deep.equal([]);
  });

  it('reads any bytes as an answer or refuses them, whatever lengths they claim', () => {
    const piece = fc.oneof(
      fc.constantFrom('00000000', '00000001', '7fffffff', 'ffffffff', '0000', '0001', '7fff').map(hex),
      fc.uint8Array({ maxLength: 6 }),
    );
    fc.assert(
      fc.property(fc.array(piece, { maxLength: 40, size: 'max' }), (pieces) => {
        for (const { answer } of APIS) {
          try {
            expect(decode(answer, Buffer.concat(pieces))).to.be.an('object');
          } catch (error) {
            expect(error).to.be.instanceOf(RangeError).with.property('message', 'a field is cut short');
          }
        }
      }),
      SEEDED,
    );
  });

  it('finds the same frames however the stream is cut', () => {
    const frames = fc.array(
      fc.uint8Array({ minLength: 4, maxLength: 30 }).map((bytes) => Buffer.from(bytes)),
    );
    fc.assert(
      fc.property(frames, fc.integer({ min: 1, max: 50 }), (sent, step) => {
        const stream = Buffer.concat(sent.flatMap((frame) => [int(4, frame.length), frame]));
        const found = [];
        const splitter = new FrameSplitter((frame) => found.push(frame));
        for (let at = 0; at < stream.length; at += step) splitter.push(stream.subarray(at, at + step));
        expect(found).to.deep.equal(sent);
      }),
      SEEDED,
    );
  });

  it('refuses a frame whose size is out of bounds, before any of it has come', () => {
    for (const size of [-1, 0, 2 ** 31 - 1])
      expect(() => new FrameSplitter(() => undefined).push(int(4, size))).to.throw(
        `its size is ${size} bytes`,
      );
  });
});
