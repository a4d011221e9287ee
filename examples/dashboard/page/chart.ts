import { type Mode, type Sample, WINDOW_SECONDS } from './history.js';

export interface Series {
  /** The CSS class. */
  name: string;
  value: (sample: Sample) => number;
  /** Fills the area from this value up. */
  base?: (sample: Sample) => number;
}

interface Episode {
  mode: Mode;
  from: number;
  to: number;
}

const MARGIN = { top: 22, right: 14, bottom: 24, left: 40 };
const MODE_LABELS: Record<Mode, string> = {
  usual: '',
  paused: 'Paused',
  slow: 'Slow',
  broken: 'Outage',
  cut: 'Cut',
};

function shape(tag: string, attributes: Record<string, string | number>, text = ''): SVGElement {
  const node = document.createElementNS('http://www.w3.org/2000/svg', tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, String(value));
  node.textContent = text;
  return node;
}

/** Round numbers from zero to at least `peak`, five at most. */
function ticksUpTo(peak: number): number[] {
  const unit = 10 ** Math.floor(Math.log10(peak / 4));
  const step = unit * ([1, 2, 5].find((factor) => 4 * factor * unit >= peak) ?? 10);
  return Array.from({ length: Math.ceil(peak / step) + 1 }, (_, index) => index * step);
}

/** The stretches of time in which a button was in effect. */
function episodes(samples: Sample[]): Episode[] {
  const all: Episode[] = [];
  for (const [index, { mode, time }] of samples.entries()) {
    const last = all.at(-1);
    if (last?.mode === mode) last.to = time;
    else all.push({ mode, from: samples[index - 1]?.time ?? time, to: time });
  }
  return all.filter(({ mode }) => mode !== 'usual');
}

export function drawChart(svg: Element, samples: Sample[], series: Series[], minPeak: number): void {
  const { top, left } = MARGIN;
  const right = svg.clientWidth - MARGIN.right;
  const bottom = svg.clientHeight - MARGIN.bottom;
  const now = samples.at(-1)?.time ?? 0;
  const ticks = ticksUpTo(Math.max(minPeak, ...series.flatMap(({ value }) => samples.map(value))));
  const x = (time: number) => right - ((now - time) / WINDOW_SECONDS) * (right - left);
  const y = (value: number) => bottom - (value / Math.max(...ticks)) * (bottom - top);
  const points = (value: Series['value']) => samples.map((sample) => `${x(sample.time)},${y(value(sample))}`);

  const shapes = [];
  for (const { mode, from, to } of episodes(samples)) {
    const width = x(to) - x(from);
    shapes.push(shape('rect', { class: `episode ${mode}`, x: x(from), y: 0, width, height: bottom }));
    if (width < 8 * MODE_LABELS[mode].length) continue;
    shapes.push(shape('text', { class: `label ${mode}`, x: x(from) + width / 2, y: 15 }, MODE_LABELS[mode]));
  }
  for (const tick of ticks) {
    shapes.push(shape('line', { class: 'grid', x1: left, x2: right, y1: y(tick), y2: y(tick) }));
    shapes.push(shape('text', { class: 'tick', x: left - 8, y: y(tick) + 4 }, String(tick)));
  }
  for (let ago = 0; ago <= WINDOW_SECONDS; ago += 10) {
    const text = ago === 0 ? 'now' : `${ago} s ago`;
    shapes.push(shape('text', { class: 'time', x: x(now - ago), y: bottom + 19 }, text));
  }
  for (const { name, value, base } of series) {
    const outline = base && [...points(value), ...points(base).reverse()];
    if (outline) shapes.push(shape('polygon', { class: name, points: outline.join(' ') }));
    else shapes.push(shape('polyline', { class: name, points: points(value).join(' ') }));
  }
  svg.replaceChildren(...shapes);
}
