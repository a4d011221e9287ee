import { backlogCase } from '../measure/backlog.js';
import { atMost, metricOf, ratio, under } from './targets.js';

export const LONG = { broker: 'embedded', style: 'listener', warmUp: 300_000, count: 2_000_000 };
export const SHORT = { ...LONG, count: LONG.count / 10 };

export const listener = backlogCase({ id: 'embedded-listener', title: 'Millrace listener', ...LONG });
const bare = backlogCase({
  id: 'embedded-bare',
  title: 'Bare `ws` and `msgpackr` loop',
  ...LONG,
  client: 'bare-native',
});
// A case of its own, because sampling the event loop costs CPU.
const watched = backlogCase({
  id: 'embedded-watched',
  title: 'Millrace async listener, event loop sampled every 1 ms',
  ...SHORT,
  style: 'async',
  warmUp: 20_000,
  count: SHORT.warmUp + SHORT.count - 20_000,
  watchesLoop: true,
});

export default {
  id: 'embedded',
  title: 'Embedded broker, 100 B',
  cases: [listener, bare, watched],
  rows: [
    {
      id: 'bare-cpu',
      title: "Embedded broker: our CPU a message over a bare loop's",
      ...ratio('cpu', listener, bare),
      must: atMost(2.5),
      goal: atMost(1.5),
    },
    {
      id: 'loop-delay',
      title: 'Event-loop delay at p99 while draining a backlog',
      ...metricOf('loopDelay', watched, ' ms'),
      must: under(20),
    },
  ],
};
