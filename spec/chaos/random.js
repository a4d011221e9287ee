/** Choices that follow from a seed (xorshift32). */
export function seededRandom(seed) {
  let state = Math.imul(seed, 0x9e3779b1) | 1;
  const fraction = () => {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    return (state >>> 0) / 2 ** 32;
  };
  const between = (min, max) => min + Math.floor(fraction() * (max - min + 1));
  return {
    between,
    chance: (probability) => fraction() < probability,
    pick: (...choices) => choices[between(0, choices.length - 1)],
    /** A stream of its own, for choices whose number depends on timing. */
    fork: () => seededRandom(between(1, 2 ** 30)),
  };
}
