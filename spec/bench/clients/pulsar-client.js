// Programs for pulsar-client's interface, run on the add-on or on millrace/pulsar-client. Only the import differs.
import { createRequire } from 'node:module';
import { sendAll } from './send-all.js';

/** The add-on closes a client that is garbage-collected. */
const kept = [];

function connect({ url, library }) {
  const Pulsar = createRequire(import.meta.url)(library);
  kept.push(new Pulsar.Client({ serviceUrl: url, log() {} }));
  return kept.at(-1);
}

export async function consume(run, tally, fail) {
  const { topic, subscription, style, window, maxNumMessages } = run;
  const handle = (message, consumer) => {
    tally.read(message.getData());
    consumer.acknowledge(message).catch(fail);
  };
  const consumer = await connect(run).subscribe({
    topic,
    subscription,
    subscriptionType: 'Shared',
    receiverQueueSize: window,
    batchReceivePolicy: { maxNumMessages },
    ...(style === 'listener' && { listener: handle }),
  });
  const receiveAll = async () => {
    for (;;) for (const message of await consumer.batchReceive()) handle(message, consumer);
  };
  if (style === 'batchReceive') receiveAll().catch(fail);
}

export async function produce(run, tally, fail) {
  const producer = await connect(run).createProducer({
    topic: run.topic,
    maxPendingMessages: 10 * run.window,
  });
  sendAll(run, (data) => producer.send({ data }), tally).catch(fail);
}
