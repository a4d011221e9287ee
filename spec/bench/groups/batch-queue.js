import { withChild } from '../child.js';
import { atMost, metricOf } from './targets.js';

const PROCESS = new URL('../processes/batch-queue.js', import.meta.url);

const define = (id, title, count, fields) => ({
  id,
  title,
  measure: ({ plan }) =>
    withChild(PROCESS, (child) => child.call('measure', { ...fields, count: plan.sized(count) })),
});

const SKEWED = { isKeyed: true, waits: true };

const plain = define('queue-plain', 'One lane', 8_000_000);
const keyed = define('queue-keyed', '4 lanes, 1,000 string keys', 3_000_000, {
  isKeyed: true,
  options: { threads: 4 },
});
const few = define('queue-skewed', '4 waiting lanes, Zipf keys, 4 partitions (the default)', 200_000, {
  ...SKEWED,
  options: { threads: 4 },
});
const many = define('queue-skewed-16', '4 waiting lanes, Zipf keys, 16 partitions', 200_000, {
  ...SKEWED,
  options: { threads: 4, partitions: 16 },
});

export default {
  id: 'batch-queue',
  title: 'BatchQueue',
  cases: [plain, keyed, few, many],
  rows: [
    { id: 'queue-rate', title: 'BatchQueue: items a second', ...metricOf('items', plain) },
    {
      id: 'lane-balance',
      title: 'BatchQueue: busiest lane over quietest, skewed keys, 4 partitions',
      ...metricOf('balance', few, 'x'),
      must: atMost(1.15),
    },
    {
      id: 'lane-balance-16',
      title: 'BatchQueue: the same with 16 partitions',
      ...metricOf('balance', many, 'x'),
      must: atMost(1.15),
    },
  ],
};
