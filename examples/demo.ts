// Both ways to consume, each on its own subscription to the same 10,000 messages: npm start
import { Client, type Consumer } from 'millrace';
import { sampleBroker } from './support/index.js';

const topic = 'example-numbers';
await using broker = await sampleBroker({ topic, count: 10_000, sample: (index) => ({ value: index }) });
await using client = new Client({ url: broker.url, protocol: broker.protocol });
console.log(`Consuming ${topic} from ${broker.url}`);

// A listener is called with each message, and returning acks it.
let pushedSum = 0;
const listening = await client.subscribe({
  topic,
  subscription: 'example-listening',
  stopAtEnd: true,
  listener: (message) => {
    pushedSum += Number(message.text());
  },
});
await listening.closed; // With stopAtEnd, once the broker has every ack.
report('listener', listening, pushedSum);

// Without a listener you pull, and ack.
let pulledSum = 0;
const pulling = await client.subscribe({ topic, subscription: 'example-pulling', stopAtEnd: true });
for await (const message of pulling) {
  pulledSum += Number(message.text());
  message.ack();
}
await pulling.closed;
report('receive()', pulling, pulledSum);

function report(mode: string, consumer: Consumer, sum: number) {
  const { received, acked, drains, ackBatches } = consumer.stats();
  console.log(`${mode}: received ${received} (sum ${sum}), acked ${acked}`);
  console.log(`  in ${drains} drains and ${ackBatches} ack batches`);
}
