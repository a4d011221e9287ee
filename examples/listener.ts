// A listener gets each message in turn: npx tsx examples/listener.ts
import { Client } from 'millrace';
import { idle, sampleBroker } from './support/index.js';

const topic = 'example-greetings';
await using broker = await sampleBroker({
  topic,
  count: 5,
  sample: (index) => ({ value: { hello: index } }),
});
await using client = new Client({ url: broker.url, protocol: broker.protocol });

const consumer = await client.subscribe({
  topic,
  subscription: 'example-listener',
  // Returning acks the message, and throwing retries it. A promise is awaited.
  listener: (message) => {
    console.log(`received ${message.text()}`);
  },
});

await idle(consumer); // To listen for good: await consumer.closed
await consumer.close();
console.log(`acked ${consumer.stats().acked}`);
