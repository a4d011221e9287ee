// A CPU-heavy listener on worker threads, which leaves the event loop free: npx tsx examples/cpu-workers.ts
import { Client, Schema, ThreadPolicy } from 'millrace';
import { sampleBroker } from './support/index.js';

const topic = 'example-limits';
await using broker = await sampleBroker({
  topic,
  count: 8,
  sample: (index) => ({ value: { limit: (index + 1) * 100_000 } }),
});
await using client = new Client({ url: broker.url, protocol: broker.protocol });

const threads = ThreadPolicy.cpuCores(1);
const consumer = await client.subscribe({
  topic,
  subscription: 'example-primes',
  schema: Schema.json(),
  concurrency: threads,
  stopAtEnd: true, // Closes once all that the topic holds now is done. Leave it out to work for good.
  // A function cannot move to another thread, so the listener is the default export of a module.
  listener: new URL('./workers/count-primes.js', import.meta.url),
});

await consumer.closed;
console.log(`acked ${consumer.stats().acked} on ${threads.count} threads`);
