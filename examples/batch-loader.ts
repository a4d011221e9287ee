// Loads rows in batches, and on SIGTERM or Ctrl-C finishes the batch in hand: npx tsx examples/batch-loader.ts
// postgres-loader.ts does the same with a real database.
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

const consumer = await client.subscribe({
  topic,
  subscription: 'example-loader',
  schema: Schema.json(),
  batch: { maxMessages: 500, maxDelayMs: 1000 },
  stopAtEnd: true, // Closes once all that the topic holds now is done. Leave it out to load for good.
  // Returning acks the batch. If the process dies first, the broker delivers it again.
  batchListener: (batch) => insertRows(batch.map((message) => message.value)),
});

// Closing hands back what was fetched ahead, so that another loader gets it at once.
for (const signal of ['SIGTERM', 'SIGINT']) {
  process.on(signal, () => {
    console.log(`${signal}: finishing this batch`);
    void consumer.close();
  });
}

const { released } = await consumer.closed;
console.log(`acked ${consumer.stats().acked}, handed back ${released}`);

/** Stands for your database. */
async function insertRows(rows: unknown[]) {
  console.log(`inserting ${rows.length} rows`);
  await sleep(250);
  console.log(`inserted ${rows.length} rows`);
}
