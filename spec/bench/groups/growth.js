import { backlogCase } from '../measure/backlog.js';
import { listener, LONG, SHORT } from './embedded.js';
import { atMost, ratio } from './targets.js';

const KEYED = {
  broker: 'embedded',
  style: 'yielding',
  warmUp: 150_000,
  count: 350_000,
  keys: 1000,
  options: { concurrency: 64 },
};

const short = backlogCase({ id: 'growth-short', title: 'A tenth of the measured messages', ...SHORT });
// The peak belongs to the whole process, so for that the warm-up shrinks too.
const brief = backlogCase({
  id: 'growth-brief',
  title: 'A tenth of the messages and of the warm-up',
  ...SHORT,
  warmUp: LONG.warmUp / 10,
});
const deep = backlogCase({
  id: 'growth-deep',
  title: 'Receiver queue of 10,000',
  ...LONG,
  options: { receiverQueueSize: 10_000 },
});
const keyed = backlogCase({ id: 'growth-keyed', title: '1,000 keys, concurrency 64', ...KEYED });
const moreKeys = backlogCase({
  id: 'growth-more-keys',
  title: '10,000 keys, concurrency 64',
  ...KEYED,
  keys: 10_000,
});
const wide = backlogCase({
  id: 'growth-wide',
  title: '1,000 keys, concurrency 640',
  ...KEYED,
  options: { concurrency: 640 },
});

const cpuRow = (id, what, tenfold, base) => ({
  id,
  title: `CPU a message at ten times the ${what}`,
  ...ratio('cpu', tenfold, base),
  must: atMost(1.3),
});

export default {
  id: 'growth',
  title: 'Growth, on the embedded broker',
  cases: [short, brief, deep, keyed, moreKeys, wide],
  rows: [
    cpuRow('tenfold-messages', 'messages', listener, short),
    cpuRow('tenfold-keys', 'keys', moreKeys, keyed),
    cpuRow('tenfold-queue', 'receiver queue', deep, listener),
    cpuRow('tenfold-concurrency', 'concurrency', wide, keyed),
    {
      id: 'tenfold-memory',
      title: 'Peak memory at ten times the messages',
      ...ratio('peakMiB', listener, brief),
      must: atMost(1.2),
    },
  ],
};
