// Leaves one thing open or under way, and prints whether that kept the process alive.
const [module_, serviceUrl, topic, ending] = process.argv.slice(2);
const { Client, MessageId } = require(module_);

const client = new Client({ serviceUrl });
const listener = () => undefined;

const endings = {
  'an open client': () => client.createReader({ topic, startMessageId: MessageId.latest() }),
  async 'a nack'(producer, consumer) {
    await Promise.all(['nacked', 'unsettled'].map((text) => producer.send({ data: Buffer.from(text) })));
    consumer.negativeAcknowledge(await consumer.receive());
    await consumer.receive();
  },
  'a closed listener': async () =>
    (await client.subscribe({ topic, subscription: 'other', listener })).close(),
  'a send': (producer) => producer.send({ data: Buffer.from('a') }).then(() => console.log('sent')),
  'a listener': () => client.subscribe({ topic, subscription: 'other', listener }),
  "a reader's listener": () => client.createReader({ topic, startMessageId: MessageId.latest(), listener }),
  'a receive': (_, consumer) => void consumer.receive(),
};

async function main() {
  const opened = [
    await client.createProducer({ topic }),
    await client.subscribe({ topic, subscription: 's', ackTimeoutMs: 60_000 }),
  ];
  // The add-on closes whatever is garbage-collected.
  globalThis.kept = [opened, await endings[ending](...opened)];
  process.once('beforeExit', () => console.log('exited'));
  setTimeout(() => {
    console.log('alive');
    process.kill(process.pid, 'SIGKILL');
  }, 2000).unref();
}

main();
