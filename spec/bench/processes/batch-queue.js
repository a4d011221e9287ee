import { setTimeout as sleep } from 'node:timers/promises';
import { BatchQueue } from 'millrace/batch-queue';
import { answerCalls } from '../child.js';

const KEYS = 1000;
const ITEMS_A_MILLISECOND = 200;

/** A fixed shuffle of keys in which the nth is n times as rare as the first, by Zipf's law. */
function skewedKeys() {
  const keys = [];
  for (let rank = 1; rank <= KEYS; rank++) {
    for (let left = Math.round((2 * KEYS) / rank); left > 0; left--) keys.push(`key-${rank}`);
  }
  let seed = 1;
  for (let at = keys.length - 1; at > 0; at--) {
    seed = (seed * 48_271) % 2_147_483_647;
    const other = seed % (at + 1);
    [keys[at], keys[other]] = [keys[other], keys[at]];
  }
  return keys;
}

answerCalls({
  /** The items are the numbers from 0, and their sum shows that each was consumed. */
  async measure({ count, options, isKeyed, waits }) {
    const keys = skewedKeys();
    let sum = 0;
    const consumer = (batch) => {
      let batchSum = 0;
      for (const item of batch) batchSum += item;
      sum += batchSum;
      return waits ? sleep(batch.length / ITEMS_A_MILLISECOND) : undefined;
    };
    const partitionBy = isKeyed ? (item) => keys[item % keys.length] : undefined;
    const queue = new BatchQueue({ ...options, consumer, partitionBy });

    async function pass(length) {
      sum = 0;
      for (let item = 0; item < length; item++) if (!queue.offer(item)) await queue.put(item);
      await queue.flush();
      if (sum !== (length * (length - 1)) / 2) throw new Error('An item was lost or consumed twice');
    }

    await pass(Math.ceil(count / 4));
    const before = queue.stats().lanes;
    const startedAt = performance.now();
    await pass(count);
    const items = (count * 1000) / (performance.now() - startedAt);
    const lanes = queue.stats().lanes.map((consumed, lane) => consumed - before[lane]);
    return { items, balance: waits ? Math.max(...lanes) / Math.min(...lanes) : undefined };
  },
});
