// Guesses the name that someone meant. A wrong guess misleads more than none, so it guesses only a close one.

const MAX_WORD_LENGTH = 60;
/** A shorter name turns up inside unrelated ones. */
const MIN_PART_LENGTH = 3;
const MIN_LIKENESS = 0.6;

/** The closest candidate that holds `word`, is part of it, has its letters in another order, or differs a little. */
export function nearest(word: string, candidates: string[]): string | undefined {
  const given = plain(word.slice(0, MAX_WORD_LENGTH));
  return candidates
    .filter((candidate) => isClose(given, plain(candidate)))
    .sort((a, b) => likeness(given, plain(b)) - likeness(given, plain(a)))[0];
}

function plain(name: string): string {
  return name.toLowerCase().replaceAll(/[-_]/g, '');
}

function isClose(a: string, b: string): boolean {
  const [short, long] = a.length < b.length ? [a, b] : [b, a];
  const letters = (word: string): string => Array.from(word).sort().join('');
  return (
    (short.length >= MIN_PART_LENGTH && long.includes(short)) ||
    letters(a) === letters(b) ||
    likeness(a, b) >= MIN_LIKENESS
  );
}

/** The share of their pairs of letters that two words have in common, from 0 to 1. */
function likeness(a: string, b: string): number {
  const pairs = (word: string): Set<string> =>
    new Set(Array.from(`^${word}`, (_, at) => `^${word}$`.slice(at, at + 2)));
  const [ofA, ofB] = [pairs(a), pairs(b)];
  return (2 * [...ofA].filter((pair) => ofB.has(pair)).length) / (ofA.size + ofB.size);
}
