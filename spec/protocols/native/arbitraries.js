import fc from 'fast-check';
import { pack } from '../../broker/raw-client.js';

/** Seeded and quick, unless the environment asks for a longer search. */
export const runs = (numRuns) => ({
  seed: Number(process.env.FUZZ_SEED ?? 7),
  numRuns: Number(process.env.FUZZ_RUNS ?? numRuns),
});

export const text = fc.oneof(
  fc.string({ unit: 'binary', maxLength: 80, size: 'max' }),
  fc.constantFrom('', '__proto__', 'constructor', '\ufeffmark'.repeat(30), '\u00ff', 'a\r\nb'),
);

const scalar = fc.oneof(
  fc.constantFrom(null, true, false, -1, 0.5, NaN, Infinity, 2 ** 32, 2 ** 53, 2n ** 63n, new Date(0)),
  fc.nat(5),
  fc.constantFrom('', '__proto__', 'ok', 'error', 'Earliest', 'Sequence', 'Time', 'KeyShared', 't'),
  fc.uint8Array({ maxLength: 50 }).map((bytes) => Buffer.from(bytes)),
);
const value = fc.oneof(
  { arbitrary: scalar, weight: 4 },
  { arbitrary: fc.array(fc.oneof(scalar, fc.array(scalar, { maxLength: 4 })), { maxLength: 4 }), weight: 2 },
  { arbitrary: scalar.map((inner) => new Map([['__proto__', new Map([['polluted', inner]])]])), weight: 1 },
);

/** Gives a copy with one value, at any depth, replaced. */
function replace(list, [step, ...path], replacement) {
  const at = step % (list.length + 1);
  const goesDeeper = path.length > 0 && Array.isArray(list[at]);
  return list.toSpliced(at, 1, goesDeeper ? replace(list[at], path, replacement) : replacement);
}

/** The bytes of these frames: whole, or with a value replaced, a byte changed, bytes put in or the end cut off. */
export function damaged(frames) {
  const frame = fc.constantFrom(...frames);
  const bytes = frame.map((each) => [...pack(each)]);
  const byte = fc.oneof(fc.nat(255), fc.constantFrom(0xc1, 0xc6, 0xc7, 0xd4, 0xd6, 0xdb, 0xdd, 0xdf, 0xff));
  const splice =
    (removed) =>
    ([list, at, added]) =>
      list.toSpliced(at % list.length, removed, ...added);
  const edit = (maxLength) => fc.tuple(bytes, fc.nat(500), fc.array(byte, { minLength: 1, maxLength }));
  const swap = fc.tuple(frame, fc.array(fc.nat(20), { minLength: 1, maxLength: 3 }), value);
  return fc
    .oneof(
      { arbitrary: bytes, weight: 4 },
      { arbitrary: swap.map((parts) => pack(replace(...parts))), weight: 4 },
      { arbitrary: edit(1).map(splice(1)), weight: 2 },
      { arbitrary: edit(5).map(splice(0)), weight: 1 },
      { arbitrary: edit(1).map(([list, at]) => list.slice(0, at % list.length)), weight: 1 },
    )
    .map((list) => Buffer.from(list));
}
