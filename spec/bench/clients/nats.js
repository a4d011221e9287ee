// nats.js with the same window as Millrace, over WebSocket the same `ws`, and with its stack traces for requests turned off.
import { jetstream } from '@nats-io/jetstream';
import { sendAll } from './send-all.js';

const STYLES = {
  async callback(consumer, tally, window) {
    const callback = (message) => {
      tally.read(message.data);
      message.ack();
    };
    const error = await (await consumer.consume({ ...window, callback })).closed();
    if (error) throw error;
  },
  async iterator(consumer, tally, window) {
    for await (const message of await consumer.consume(window)) {
      tally.read(message.data);
      message.ack();
    }
  },
  async next(consumer, tally) {
    for (let message; (message = await consumer.next()); message.ack()) tally.read(message.data);
  },
};

/** Each transport is imported only where it is used, so that the other adds nothing to the peak memory. */
async function connect(url) {
  const options = { servers: url, noAsyncTraces: true, ignoreClusterUpdates: true };
  if (!url.startsWith('ws'))
    return jetstream(await (await import('@nats-io/transport-node')).connect(options));
  const [{ wsconnect }, { WebSocket }] = await Promise.all([import('@nats-io/nats-core'), import('ws')]);
  const wsFactory = async (address) => ({
    socket: new WebSocket(address, { perMessageDeflate: false }),
    encrypted: false,
  });
  return jetstream(await wsconnect({ ...options, wsFactory }));
}

export async function consume({ url, topic, subscription, style, window, threshold }, tally, fail) {
  const consumer = await (await connect(url)).consumers.get(topic, subscription);
  STYLES[style](consumer, tally, { max_messages: window, threshold_messages: threshold }).catch(fail);
}

export async function produce(run, tally, fail) {
  const client = await connect(run.url);
  sendAll(run, (bytes) => client.publish(run.topic, bytes), tally).catch(fail);
}
