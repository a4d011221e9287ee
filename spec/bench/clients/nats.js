// nats.js over the same `ws` as Millrace, with the same window, and with its stack traces for requests turned off.
import { jetstream } from '@nats-io/jetstream';
import { wsconnect } from '@nats-io/nats-core';
import { WebSocket } from 'ws';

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
    const listener = async (message) => tally.read(message.data);
    for await (const message of await consumer.consume(window)) {
      await listener(message);
      message.ack();
    }
  },
  async next(consumer, tally) {
    for (let message; (message = await consumer.next()); message.ack()) tally.read(message.data);
  },
};

export async function consume({ url, topic, subscription, style, window, threshold }, tally, fail) {
  const connection = await wsconnect({
    servers: url,
    wsFactory: async (address) => ({
      socket: new WebSocket(address, { perMessageDeflate: false }),
      encrypted: false,
    }),
    noAsyncTraces: true,
    ignoreClusterUpdates: true,
  });
  const consumer = await jetstream(connection).consumers.get(topic, subscription);
  STYLES[style](consumer, tally, { max_messages: window, threshold_messages: threshold }).catch(fail);
}
