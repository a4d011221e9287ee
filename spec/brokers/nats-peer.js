// nats.js as an independent peer: it sets streams up, publishes, and reads the server's own counts.
import { jetstream, jetstreamManager } from '@nats-io/jetstream';
import { wsconnect } from '@nats-io/nats-core';
import { connect } from '@nats-io/transport-node';
import { WebSocket } from 'ws';

const CONSUMER_NOT_FOUND = 10014;

/** `options` are those of nats.js. */
export async function connectPeer(url, options = {}) {
  const connection = await (String(url).startsWith('ws') ? wsconnect : connect)({
    servers: url,
    wsFactory: async (address) => ({ socket: new WebSocket(address), encrypted: false }),
    ignoreClusterUpdates: true,
    maxReconnectAttempts: -1,
    reconnectTimeWait: 50,
    ...options,
  });
  const client = jetstream(connection, { timeout: 30_000 });
  const manager = await jetstreamManager(connection, { checkAPI: false });
  const streamOf = async (topic) => (await manager.streams.names(topic).next())[0];

  /** The server's record of a durable, or undefined if there is none. */
  async function durable(topic, subscription) {
    const stream = await streamOf(topic);
    try {
      return stream && (await manager.consumers.info(stream, subscription));
    } catch (error) {
      if (error.code !== CONSUMER_NOT_FOUND) throw error;
    }
  }

  return {
    connection,
    client,
    manager,
    streamOf,
    durable,
    /** How many messages a durable has not acked, delivered or not. */
    async backlog(topic, subscription) {
      const info = await durable(topic, subscription);
      return info && info.num_pending + info.num_ack_pending;
    },
    /** Stores `count` messages in order, each `payloadOf(index)`. */
    async publish(topic, count, payloadOf = String) {
      for (let start = 0; start < count; start += 1000) {
        const length = Math.min(1000, count - start);
        await Promise.all(Array.from({ length }, (_, at) => client.publish(topic, payloadOf(start + at))));
      }
    },
    close: () => connection.close(),
  };
}
