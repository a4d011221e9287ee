// A fixed amount of arithmetic. Spinning on the clock instead would count time spent off the core as work done.
const result = new Int32Array(1);

export function burn(rounds, seed) {
  let state = seed | 1;
  for (let left = rounds; left > 0; left--) {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
  }
  result[0] = state;
}

/** How many rounds take a millisecond on this machine, at its best. */
export function calibrateBurn() {
  const rounds = 500_000;
  let bestMs = Infinity;
  for (let trial = 0; trial < 100; trial++) {
    const startedAt = performance.now();
    burn(rounds, trial);
    bestMs = Math.min(bestMs, performance.now() - startedAt);
  }
  return Math.round(rounds / bestMs);
}
