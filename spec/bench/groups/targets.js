/** The messages that a process handles before the clock starts, in every row beside a peer. */
export const WARM_UP = 20_000;

export const atLeast = (bound) => ({ text: `${bound}`, holds: (value) => value >= bound });
export const atMost = (bound) => ({ text: `at most ${bound}`, holds: (value) => value <= bound });
export const under = (bound) => ({ text: `under ${bound}`, holds: (value) => value < bound });

/** The part of a row that divides one case's metric by another's. */
export function ratio(metric, dividend, divisor) {
  return { cases: [dividend, divisor], value: (above, below) => above[metric] / below[metric], unit: 'x' };
}

/** The part of a row that shows one case's metric. */
export function metricOf(metric, one, unit) {
  return { cases: [one], value: (sample) => sample[metric], unit };
}
