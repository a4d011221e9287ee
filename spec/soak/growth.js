// Judges samples, each `{ done, client, broker }`.
import { table } from '../bench/markdown.js';

/** How far each may rise. Memory is in KiB, and moves a little with what the compiler keeps. */
const ALLOWANCES = { heap: 384, buffers: 384, timers: 0, listeners: 0, sockets: 0 };
const METRICS = Object.keys(ALLOWANCES);
const SIDES = ['client', 'broker'];

const label = (side, metric) => `${side} ${metric}${ALLOWANCES[metric] > 0 ? ', KiB' : ''}`;
const columns = (metrics) => SIDES.flatMap((side) => metrics.map((metric) => [side, metric]));

/**
 * Compares the last quarter of the samples with the second. In the first, code warms up and the broker's store fills.
 * A leak raises the floor, so it is the lowest values that count.
 */
export function findGrowth(samples) {
  const quarter = Math.floor(samples.length / 4);
  return columns(METRICS).flatMap(([side, metric]) => {
    const floor = (part) => Math.min(...part.map((sample) => sample[side][metric]));
    const [early, late] = [floor(samples.slice(quarter, 2 * quarter)), floor(samples.slice(-quarter))];
    return late - early > ALLOWANCES[metric] ? `${label(side, metric)}: grew from ${early} to ${late}` : [];
  });
}

/** Once the client is closed, neither side may hold more of these than before it connected. */
export function findLeftovers(before, closed) {
  return columns(['timers', 'listeners', 'sockets']).flatMap(([side, metric]) => {
    const left = closed[side][metric] - before[side][metric];
    return left > 0 ? `${label(side, metric)}: ${left} left after closing` : [];
  });
}

export function samplesTable(unit, samples) {
  const cells = (sample) => [sample.done, ...columns(METRICS).map(([side, metric]) => sample[side][metric])];
  return table(
    [unit, ...columns(METRICS).map(([side, metric]) => label(side, metric))],
    samples.map((sample) => cells(sample).map((cell) => cell.toLocaleString('en-US'))),
  );
}
