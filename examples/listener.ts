// A listener gets each message in turn: npx tsx examples/listener.ts
import { Client } from 'millrace';
import { sampleBroker } from './support/index.js';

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
  stopAtEnd: true, // Closes once all that the topic holds now is done. Leave it out to listen for good.
  // Returning acks the message, and throwing retries it. A promise is awaited.
  listener: (message) => {
    console.log(`received ${message.text()}`);
  },
});

await consumer.closed;
console.log(`acked ${consumer.stats().acked}`);
