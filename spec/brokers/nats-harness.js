import { jetstream } from '../../lib/protocols/jetstream/index.js';
import { connectPeer } from './nats-peer.js';
import { startNats } from './nats-server.js';

/** The contract suite's view of a release, '2.9' or 'current'. Once started it also has `server` and `peer`. */
export function natsHarness(release) {
  const isCurrent = release === 'current';
  let topics = 0;
  const harness = {
    name: `NATS ${release}`,
    kind: 'jetstream',
    features: {
      Exclusive: false,
      Failover: isCurrent,
      KeyShared: false,
      seek: isCurrent,
      active: isCurrent,
      crashCounting: true,
    },
    async start() {
      harness.server = await startNats(release);
      harness.url = harness.server.url;
      harness.peer = await connectPeer(harness.url);
    },
    async stop() {
      await harness.peer?.close();
      await harness.server?.stop();
    },
    protocol: () => jetstream({ createStream: true }),
    newTopic: () => `orders.${++topics}`,
    /** So that a crashed consumer's messages return in half a second. */
    async shortenLease(topic, subscription) {
      const { manager, streamOf } = harness.peer;
      await manager.consumers.update(await streamOf(topic), subscription, { ack_wait: 500_000_000 });
    },
    backlog: (topic, subscription) => harness.peer.backlog(topic, subscription),
  };
  return harness;
}
