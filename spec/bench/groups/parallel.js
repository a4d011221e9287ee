import { calibrateBurn } from '../clients/burn.js';
import { backlogCase } from '../measure/backlog.js';
import { atLeast, metricOf, ratio, under } from './targets.js';

const WAIT_MS = 50;
const CONCURRENCY = 64;
const IDEAL_RATE = (CONCURRENCY * 1000) / WAIT_MS;
const BATCH_WAIT_MS = 5;
const IDEAL_BATCH_RATE = (100 * 1000) / BATCH_WAIT_MS;

let burnRounds;
const BURN = {
  broker: 'embedded',
  warmUp: 1000,
  count: 2000,
  extras: () => ({ burnRounds: (burnRounds ??= calibrateBurn()) }),
};

const waiting = backlogCase({
  id: 'parallel-waiting',
  title: '50 ms listener, concurrency 64, 1,000 keys',
  broker: 'embedded',
  style: 'waiting',
  waitMs: WAIT_MS,
  options: { concurrency: CONCURRENCY },
  keys: 1000,
  warmUp: 5 * CONCURRENCY,
  count: 40 * CONCURRENCY,
});
const batching = backlogCase({
  id: 'parallel-batching',
  title: '5 ms batch listener, batches of 100, 1,000 keys',
  broker: 'embedded',
  style: 'batching',
  waitMs: BATCH_WAIT_MS,
  keys: 1000,
  warmUp: 20_000,
  count: 40_000,
});
const onLoop = backlogCase({
  id: 'parallel-on-loop',
  title: '1 ms of CPU on the event loop',
  ...BURN,
  style: 'burning',
});
// A case of its own, because sampling the event loop costs CPU.
const watched = backlogCase({
  id: 'parallel-watched',
  title: '1 ms of CPU on the event loop, which is sampled every 1 ms',
  ...BURN,
  style: 'burning',
  watchesLoop: true,
});
const onWorkers = backlogCase({
  id: 'parallel-on-workers',
  title: '1 ms of CPU on `cpuCores(1)`',
  ...BURN,
  style: 'workers',
});

export default {
  id: 'parallel',
  title: 'Parallel listeners, on the embedded broker',
  cases: [waiting, batching, onLoop, onWorkers, watched],
  rows: [
    {
      id: 'concurrency-rate',
      title: '50 ms listener, concurrency 64, 1,000 keys: share of the ideal 1,280 a second',
      cases: [waiting],
      value: ({ rate }) => (100 * rate) / IDEAL_RATE,
      unit: '%',
      must: atLeast(90),
    },
    {
      id: 'batch-rate',
      title: '5 ms batch listener, batches of 100: share of the ideal 20,000 a second',
      cases: [batching],
      value: ({ rate }) => (100 * rate) / IDEAL_BATCH_RATE,
      unit: '%',
      must: atLeast(90),
    },
    {
      id: 'worker-rate',
      title: '1 ms of CPU: messages a second on `cpuCores(1)` over the event loop',
      ...ratio('rate', onWorkers, onLoop),
      must: atLeast(1.5),
    },
    {
      id: 'loop-delay-busy',
      title: 'Event-loop delay at p99 with that listener on the event loop',
      ...metricOf('loopDelay', watched, ' ms'),
      must: under(20),
    },
  ],
};
