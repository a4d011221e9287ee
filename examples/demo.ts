// Both ways to consume, each on its own subscription to the same 10,000 messages: npm start
import { Client, type Consumer } from 'millrace';
import { idle, sampleBroker } from './support/index.js';

const topic = 'example-numbers';
await using broker = await sampleBroker({ topic, count: 10_000, sample: (index) => ({ value: index }) });
await using client = new Client({ url: broker.url, protocol: broker.protocol });
console.log(`Consuming ${topic} from ${broker.url}`);

// A listener is called with each message, and returning acks it.
let pushedSum = 0;
const listening = await client.subscribe({
  topic,
  subscription: 'example-listening',
  listener: (message) => {
    pushedSum += Number(message.text());
  },
});
await idle(listening);
await report('listener', listening, pushedSum);

// Without a listener you pull, and ack.
let pulledSum = 0;
const pulling = await client.subscribe({ topic, subscription: 'example-pulling' });
for (let message; (message = await pulling.receive({ timeoutMs: 1000 }));) {
  pulledSum += Number(message.text());
  message.ack();
}
await report('receive()', pulling, pulledSum);

async function report(mode: string, consumer: Consumer, sum: number) {
  await consumer.flush();
  const { received, acked, drains, ackBatches } = consumer.stats();
  console.log(`${mode}: received ${received} (sum ${sum}), acked ${acked}`);
  console.log(`  in ${drains} drains and ${ackBatches} ack batches`);
}
