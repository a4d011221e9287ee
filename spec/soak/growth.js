// Judges samples, each `{ done, client, broker }`.
import { table } from '../bench/markdown.js';

const MEMORY = ['heap', 'buffers'];
const COUNTS = ['timers', 'listeners', 'sockets'];
const METRICS = [...MEMORY, ...COUNTS];
const SIDES = ['client', 'broker'];

const label = (side, metric) => `${side} ${metric}${MEMORY.includes(metric) ? ', KiB' : ''}`;
const columns = (metrics) => SIDES.flatMap((side) => metrics.map((metric) => [side, metric]));

/**
 * Compares the last quarter of the samples with the second. In the first, code warms up and the broker's store fills.
 * A leak raises the floor, so it is the lowest values that count. Memory may rise by `allowedKiB`, a count not at all.
 */
export function findGrowth(samples, allowedKiB) {
  const quarter = Math.floor(samples.length / 4);
  return columns(METRICS).flatMap(([side, metric]) => {
    const floor = (part) => Math.min(...part.map((sample) => sample[side][metric]));
    const [early, late] = [floor(samples.slice(quarter, 2 * quarter)), floor(samples.slice(-quarter))];
    const allowed = MEMORY.includes(metric) ? allowedKiB : 0;
    return late - early > allowed ? `${label(side, metric)}: grew from ${early} to ${late}` : [];
  });
}

/** Once the client is closed, neither side may hold more of these than before it connected. */
export function findLeftovers(before, closed) {
  return columns(COUNTS).flatMap(([side, metric]) => {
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
