import { createHash } from 'node:crypto';
import { constants, deflateSync } from 'node:zlib';
import { expect } from 'chai';
import fc from 'fast-check';
import * as referenceLz4 from 'lz4-napi';
import {
  loadCompression,
  loadedCompression,
  MAX_PAYLOAD_BYTES,
} from '../../../../../lib/protocols/pulsar/binary/payload/compression.js';

const RUNS = { seed: 12, numRuns: 200 };
const noise = (length) => createHash('shake128', { outputLength: length }).update('noise').digest();
const rows = (count) =>
  Buffer.from(JSON.stringify(Array.from({ length: count }, (_, id) => ({ id, name: `row ${id % 97}` }))));
const SAMPLES = [
  ...[0, 1, 12, 13, 15, 270, 70_000].flatMap((length) => [noise(length), Buffer.alloc(length, 'ab')]),
  rows(40_000),
  Buffer.concat([noise(70_000), noise(70_000)]),
];
/** Stretches that repeat, so that there are matches of every length and distance. */
const repetitive = fc
  .array(fc.tuple(fc.uint8Array({ minLength: 1, maxLength: 20 }), fc.nat(300)), { maxLength: 8 })
  .map((runs) => Buffer.concat(runs.map(([pattern, length]) => Buffer.alloc(length, pattern))));

function codeOf(call) {
  try {
    call();
  } catch (error) {
    return error.code;
  }
}

for (const type of ['LZ4', 'Zlib', 'Zstd', 'Snappy']) {
  describe(`${type} payloads`, () => {
    const plain = rows(30);
    let codec;
    let compressed;
    before(async () => {
      codec = await loadCompression(type);
      compressed = Buffer.from(codec.compress(plain));
    });

    it('need no more waiting once the library has loaded', () => {
      expect(loadedCompression(type)).to.equal(codec);
    });

    it('come back exactly, as Buffers that later calls leave alone', () => {
      const results = SAMPLES.map((sample) => codec.compress(sample)).map((bytes, at) =>
        codec.decompress(bytes, SAMPLES[at].length),
      );
      for (const [at, result] of results.entries()) expect(result.equals(SAMPLES[at])).to.equal(true);
      fc.assert(
        fc.property(repetitive, (bytes) =>
          codec.decompress(codec.compress(bytes), bytes.length).equals(bytes),
        ),
        RUNS,
      );
    });

    it('are smaller than what repeats itself', () => {
      expect(compressed.length).to.be.below(plain.length / 2);
    });

    it('may be empty with no header at all', () => {
      expect(codec.decompress(Buffer.alloc(0), 0)).to.have.length(0);
    });

    it('are refused when they hold more or less than is stated', () => {
      for (const size of [-1, 0, 1, plain.length - 1, plain.length + 1, 1_000_000]) {
        expect(codeOf(() => codec.decompress(compressed, size))).to.equal('DECODE_FAILED', `as ${size}`);
      }
    });

    it('are refused over the limit, before they are read', () => {
      expect(codeOf(() => codec.decompress(compressed, MAX_PAYLOAD_BYTES + 1))).to.equal('LIMIT_EXCEEDED');
      expect(codeOf(() => codec.decompress(compressed, plain.length, 100))).to.equal('LIMIT_EXCEEDED');
    });

    it('are refused wherever their content is cut short', () => {
      // Zlib's end marker and checksum are not content: Java writes neither.
      const content = compressed.length - (type === 'Zlib' ? 6 : 0);
      for (let end = 0; end < content; end++) {
        const code = codeOf(() => codec.decompress(compressed.subarray(0, end), plain.length));
        expect(code).to.equal('DECODE_FAILED', `at ${end}`);
      }
    });

    it('give the stated size or an error when damaged, and spoil no later payload', () => {
      const damage = fc.array(fc.tuple(fc.nat(compressed.length - 1), fc.nat(255)), { minLength: 1 });
      fc.assert(
        fc.property(damage, (changes) => {
          const damaged = Buffer.from(compressed);
          for (const [at, byte] of changes) damaged[at] = byte;
          const code = codeOf(() =>
            expect(codec.decompress(damaged, plain.length)).to.have.length(plain.length),
          );
          expect(code).to.be.oneOf([undefined, 'DECODE_FAILED']);
          return codec.decompress(compressed, plain.length).equals(plain);
        }),
        { ...RUNS, numRuns: 2000 },
      );
    });
  });
}

describe('payloads that other programs compressed', () => {
  it('agree with the reference LZ4, both ways', async () => {
    const lz4 = await loadCompression('LZ4');
    const agree = (bytes) => {
      // The reference puts the size in front.
      const theirs = referenceLz4.compressSync(bytes);
      const ours = Buffer.concat([theirs.subarray(0, 4), lz4.compress(bytes)]);
      return (
        lz4.decompress(theirs.subarray(4), bytes.length).equals(bytes) &&
        referenceLz4.uncompressSync(ours).equals(bytes)
      );
    };
    expect(SAMPLES.filter((sample) => !agree(sample))).to.have.length(0);
    fc.assert(fc.property(repetitive, agree), RUNS);
  });

  it("may be Zlib that ends on a sync flush, as Java's does", async () => {
    const unfinished = deflateSync(rows(9), { finishFlush: constants.Z_SYNC_FLUSH });
    expect((await loadCompression('Zlib')).decompress(unfinished, rows(9).length)).to.deep.equal(rows(9));
  });

  it('may be a Zstd frame that does not give its size', async () => {
    const zstd = await loadCompression('Zstd');
    const fiveTimesA = Buffer.from('28b52ffd' + '0000' + '2b0000' + '61', 'hex');
    expect(String(zstd.decompress(fiveTimesA, 5))).to.equal('aaaaa');
    expect(codeOf(() => zstd.decompress(fiveTimesA, 4))).to.equal('DECODE_FAILED');
  });

  it('may not be a Zstd frame that asks for more memory than is stated', async () => {
    const zstd = await loadCompression('Zstd');
    const terabyte = Buffer.from('28b52ffd' + 'e0' + '0000000000010000' + '2b0000' + '61', 'hex');
    expect(() => zstd.decompress(terabyte, 5)).to.throw(`its header gives ${2 ** 40} bytes`);
  });

  it('may not be Snappy that holds more or less than its own header gives', async () => {
    const snappy = await loadCompression('Snappy');
    for (const block of ['05' + '08616263', '05' + '08616263' + 'fe0100']) {
      expect(codeOf(() => snappy.decompress(Buffer.from(block, 'hex'), 5))).to.equal('DECODE_FAILED', block);
    }
  });
});
