// Loads rows in batches, and on SIGTERM or Ctrl-C finishes the batch in hand: npx tsx examples/batch-loader.ts
import { setTimeout as sleep } from 'node:timers/promises';
import { Client, Schema } from 'millrace';
import { sampleBroker } from './support/index.js';

const topic = 'example-rows';
await using broker = await sampleBroker({
  topic,
  count: 2000,
  sample: (index) => ({ value: { id: index } }),
});
await using client = new Client({ url: broker.url, protocol: broker.protocol });

const consumer = await client.subscribe({ topic, subscription: 'example-loader', schema: Schema.json() });

let isStopping = false;
for (const signal of ['SIGTERM', 'SIGINT']) {
  process.on(signal, () => {
    console.log(`${signal}: finishing this batch`);
    isStopping = true;
  });
}

while (!isStopping) {
  const batch = await consumer.batchReceive({ maxMessages: 500, timeoutMs: 1000 });
  if (batch.length === 0) break; // To load for good: continue
  await insertRows(batch.map((message) => message.value));
  // Only now: if the insert throws or the process dies, the broker delivers the batch again.
  consumer.acknowledge(batch);
}

// Closing sends the acks, and hands back what was fetched ahead so that another loader gets it at once.
const { released } = await consumer.close();
console.log(`acked ${consumer.stats().acked}, handed back ${released}`);

/** Stands for your database. */
async function insertRows(rows: unknown[]) {
  console.log(`inserting ${rows.length} rows`);
  await sleep(250);
  console.log(`inserted ${rows.length} rows`);
}
