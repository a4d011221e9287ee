// Pulling: you ask for each message, and settle it yourself: npx tsx examples/receive.ts
import { Client, Schema } from 'millrace';
import { sampleBroker } from './support/index.js';

const topic = 'example-jobs';
await using broker = await sampleBroker({ topic, count: 3, sample: (index) => ({ value: { job: index } }) });
await using client = new Client({ url: broker.url, protocol: broker.protocol });

const consumer = await client.subscribe({
  topic,
  subscription: 'example-receive',
  schema: Schema.json<{ job: number }>(),
});

// To pull for good: for await (const message of consumer) { ... }
for (;;) {
  const message = await consumer.receive({ timeoutMs: 1000 });
  if (!message) break;

  const { job } = message.value;
  if (job === 1 && message.redeliveryCount === 0) {
    console.log(`job ${job} is not ready, so it goes back`);
    message.nack({ delayMs: 100 });
  } else {
    console.log(`job ${job} is done`);
    message.ack();
  }
}

await consumer.flush(); // The broker now has every ack.
const { acked, nacked } = consumer.stats();
console.log(`acked ${acked}, nacked ${nacked}`);
