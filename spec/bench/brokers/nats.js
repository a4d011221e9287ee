import { connectPeer } from '../../brokers/nats-peer.js';
import { startNats } from '../../brokers/nats-server.js';
import { payload } from '../payload.js';
import { sharedBacklogs } from './backlogs.js';

/** Each topic has a stream of the same name, with the server's defaults. nats.js publishes, for both clients. */
export async function startJetStream({ natsRelease }) {
  const server = await startNats(natsRelease);
  const { connection, manager, publish, close } = await connectPeer(server.url, { noAsyncTraces: true });
  const createTopic = (topic) => manager.streams.add({ name: topic, subjects: [topic] });
  return {
    protocol: 'jetstream',
    url: server.url,
    version: `nats-server ${connection.info.version}`,
    createTopic,
    send: (topic, bytes) => connection.publish(topic, bytes),
    backlog: sharedBacklogs('bench', async (topic, { total, size }) => {
      await createTopic(topic);
      await publish(topic, total, (index) => payload(index, size));
    }),
    /** Both clients bind to a durable made here, so that the server treats them alike. */
    createSubscription: (topic, subscription) =>
      manager.consumers.add(topic, {
        durable_name: subscription,
        filter_subject: topic,
        ack_policy: 'explicit',
        max_ack_pending: -1,
      }),
    deleteSubscription: (topic, subscription) => manager.consumers.delete(topic, subscription),
    async pending(topic, subscription) {
      const info = await manager.consumers.info(topic, subscription);
      return info.num_pending + info.num_ack_pending;
    },
    async stop() {
      await close();
      await server.stop();
    },
  };
}
