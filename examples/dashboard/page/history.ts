import type { BrokerReport } from './shared.js';

export const WINDOW_SECONDS = 40;

export type Mode = 'usual' | 'paused' | 'slow' | 'broken' | 'cut';

interface Reading extends BrokerReport {
  mode: Mode;
  queued: number;
  acked: number;
}

export interface Sample extends Reading {
  /** In seconds. */
  time: number;
  publishRate: number;
  handleRate: number;
}

/** The readings that the charts show, each with its rates over the second before it. */
export class History {
  samples: Sample[] = [];

  add(reading: Reading): void {
    const time = performance.now() / 1000;
    const earlier = this.samples.findLast((sample) => sample.time <= time - 0.9) ?? this.samples[0];
    const rate = (counter: 'published' | 'acked') =>
      earlier ? Math.max(0, reading[counter] - earlier[counter]) / (time - earlier.time) : 0;
    this.samples = this.samples.filter((sample) => sample.time >= time - WINDOW_SECONDS);
    this.samples.push({ ...reading, time, publishRate: rate('published'), handleRate: rate('acked') });
  }
}
