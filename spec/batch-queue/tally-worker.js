// `tally` is shared memory: for each key, the next index that it expects; then a bit for each thread.
import { threadId } from 'node:worker_threads';

export default function consume(batch) {
  for (const { tally, key, index, fault } of batch) {
    if (fault === 'exit') process.exit(1);
    if (fault === 'throw') throw Object.assign(new Error('boom'), { code: 'E_BOOM' });
    if (Atomics.add(tally, key, 1) !== index) throw new Error(`item ${index} of key ${key} is out of order`);
    Atomics.or(tally, tally.length - 1, 1 << (threadId % 30));
  }
}
