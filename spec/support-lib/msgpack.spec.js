import { expect } from 'chai';
import fc from 'fast-check';
import { packValue, unpackValue } from '../../lib/support/msgpack.js';
import { range } from '../support/waiting.js';

const holds = (property) =>
  fc.assert(property, { seed: 6, numRuns: Number(process.env.MSGPACK_RUNS ?? 150) });
const hex = (text) => Buffer.from(text.replaceAll(' ', ''), 'hex');

/** Both sides of every change of width. */
const EDGES = [4, 5, 7, 8, 15, 16, 31, 32, 53].flatMap((bits) => [2 ** bits - 1, 2 ** bits, 2 ** bits + 1]);
const text = fc.oneof(fc.string(), fc.string({ unit: 'binary', size: 'medium' }));
const key = fc.oneof(text, fc.constantFrom('constructor', 'hasOwnProperty', '7'));
const plainLeaves = [
  text,
  fc.constantFrom(null, true, false),
  fc.constantFrom(...EDGES, ...EDGES.map((edge) => -edge)),
  fc.integer(),
  fc.double().filter((number) => !Object.is(number, -0)),
  fc.bigInt({ min: 2n ** 53n + 1n, max: 2n ** 64n - 1n }),
  fc.bigInt({ min: -(2n ** 63n), max: -(2n ** 53n) - 1n }),
  fc.uint8Array(),
];
const date = fc.oneof(
  fc.date({ noInvalidDate: true }),
  fc.nat(2 ** 44).map((ms) => new Date(ms)),
  fc.nat().map((seconds) => new Date(1000 * seconds)),
);
const treeOf = (...leaves) =>
  fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      fc.oneof(...leaves),
      fc.array(tie('value'), { maxLength: 18 }),
      fc.dictionary(key, tie('value'), { noNullPrototype: true }),
    ),
  })).value;

/** Reads from the middle of a larger buffer. Gives the value, or the text of the refusal. */
function read(bytes, outline) {
  const view = new Uint8Array(bytes.length + 2).subarray(1, -1);
  view.set(bytes);
  try {
    // A clone turns a Buffer into a Uint8Array.
    return { value: structuredClone(unpackValue(view, outline)) };
  } catch (error) {
    return { refusal: error.message };
  }
}

describe('MessagePack', () => {
  it('gives back every value', () => {
    const marked = fc.string({ size: 'medium' }).map((text) => `\ufeff${text}`);
    holds(
      fc.property(
        treeOf(...plainLeaves, marked, date),
        (value) => void expect(read(packValue(value))).to.deep.equal({ value }),
      ),
    );
  });

  it('reads a damaged or shortened value, or refuses it before msgpackr sees it', () => {
    const damage = fc.array(fc.tuple(fc.nat(), fc.nat(255)), { maxLength: 3 });
    holds(
      fc.property(treeOf(...plainLeaves, date), damage, fc.nat(2), (value, damage, cut) => {
        const bytes = packValue(value);
        for (const [at, byte] of damage) bytes[at % bytes.length] = byte;
        const outcome = read(bytes.subarray(0, bytes.length - cut));
        if (!('value' in outcome)) expect(outcome.refusal).to.match(/^it (is|has) /);
      }),
    );
  });

  it('leaves undefined out of an object, and writes it as null elsewhere', () => {
    expect(unpackValue(packValue({ note: undefined, list: [undefined] }))).to.deep.equal({ list: [null] });
  });

  it('refuses to write what it would refuse to read', () => {
    const nested = (depth) => range(depth).reduce((inner) => [inner], 0);
    expect(unpackValue(packValue(nested(100)))).to.deep.equal(nested(100));
    expect(() => packValue(nested(101))).to.throw('more than 100 deep');
    expect(() => packValue(new Map([[{}, 1]]))).to.throw(/key/);
  });

  it('refuses to write a symbol, an integer over 64 bits, an invalid date or a cycle', () => {
    const cycle = [];
    cycle.push(cycle);
    for (const value of [Symbol(), 2n ** 64n, -(2n ** 63n) - 1n, new Date(NaN), cycle]) {
      expect(() => packValue({ value })).to.throw();
    }
    expect([...packValue([1])]).to.deep.equal([0x91, 1]);
  });

  it('never overwrites what it gave, and adds nothing to what it is given', () => {
    const first = packValue('first');
    for (const size of [10, 300_000, 10]) packValue(new Uint8Array(size).fill(1));
    expect(unpackValue(first)).to.equal('first');
    expect(first).not.to.have.property('dataView');
  });

  it('reads a 64-bit integer as a number where that is exact', () => {
    const edges = [2n ** 53n, 2n ** 53n + 1n, -(2n ** 53n), -(2n ** 53n) - 1n];
    expect(unpackValue(packValue(edges))).to.deep.equal([2 ** 53, edges[1], -(2 ** 53), edges[3]]);
  });

  it('keeps a byte-order mark', () => {
    for (const text of [1, 62, 63, 100, 253, 70_000].flatMap((length) =>
      ['\ufeff', '\ufeff\ufeff'].map((marks) => marks.padEnd(length)),
    )) {
      expect(unpackValue(packValue({ [text]: text }))).to.deep.equal({ [text]: text });
    }
  });

  it('reads a time beyond the range of Date as an invalid one, not as another', () => {
    expect(unpackValue(hex('c7 0c ff 00000000 0001000000000001')).getTime()).to.be.NaN;
  });

  it('lets no __proto__ key set a prototype', () => {
    for (const header of ['81 a9', '81 d9 09', 'de 0001 a9']) {
      const bytes = Buffer.concat([hex(header), Buffer.from('__proto__'), packValue({ admin: true })]);
      const value = unpackValue(bytes);
      expect(Object.getPrototypeOf(value)).to.equal(Object.prototype);
      expect(value).to.deep.equal({ __proto_: { admin: true } });
    }
  });

  it('refuses a key that is an array, a map, bytes or a date', () => {
    for (const key of [['__proto__'], {}, Uint8Array.of(1), new Date(0)]) {
      expect(() => unpackValue(Buffer.concat([hex('81'), packValue(key), hex('01')]))).to.throw(/key/);
    }
  });

  it('refuses lengths that the bytes do not bear out', () => {
    for (const tag of ['c6', 'db', 'dd', 'df']) {
      expect(() => unpackValue(hex(`${tag} ffffffff 00`))).to.throw('it is cut short');
    }
    expect(() => unpackValue(hex(''))).to.throw('it is cut short');
    expect(() => unpackValue(hex('01 01'))).to.throw('it has bytes after its end');
  });

  it('refuses deep nesting and too many values, from the first that is over', () => {
    const nested = (depth) => hex(`${'91'.repeat(depth)}00`);
    expect(unpackValue(nested(100)).flat(Infinity)).to.deep.equal([0]);
    for (const depth of [101, 1e6]) expect(() => unpackValue(nested(depth))).to.throw('more than 100 deep');
    const outline = { maxNesting: 1, maxValues: 3 };
    expect(unpackValue(hex('92 00 00'), outline)).to.deep.equal([0, 0]);
    expect(() => unpackValue(hex('93 00 00 00'), outline)).to.throw('more than 3 values');
  });

  it("refuses msgpackr's own extensions: records, regular expressions, errors and undefined", () => {
    for (const bytes of ['d4 72 40 91 a161 01', 'd4 78 00 92 a161 a0', 'd4 65 00 90', 'd4 00 00', 'c1']) {
      expect(() => unpackValue(hex(bytes))).to.throw('not plain MessagePack');
    }
  });
});
