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
// V8 grows its young generation over the first half million messages, so memory is compared beyond that too.
const vast = backlogCase({
  id: 'growth-vast',
  title: '5,000,000 messages in all',
  ...LONG,
  count: 10 * (SHORT.warmUp + SHORT.count) - LONG.warmUp,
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
  cases: [short, brief, vast, deep, keyed, moreKeys, wide],
  rows: [
    cpuRow('tenfold-messages', 'messages', listener, short),
    cpuRow('tenfold-keys', 'keys', moreKeys, keyed),
    cpuRow('tenfold-queue', 'receiver queue', deep, listener),
    cpuRow('tenfold-concurrency', 'concurrency', wide, keyed),
    {
      id: 'tenfold-memory',
      title: 'Peak memory at ten times the messages, from 500,000',
      ...ratio('peakMiB', vast, short),
      must: atMost(1.2),
    },
    {
      id: 'tenfold-memory-early',
      title: 'The same from 230,000, while V8 is still growing its young generation',
      ...ratio('peakMiB', listener, brief),
      must: atMost(1.2),
    },
  ],
};
