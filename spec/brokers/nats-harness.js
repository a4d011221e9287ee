import { jetstream } from '../../lib/protocols/jetstream/index.js';
import { shardName } from '../../lib/protocols/jetstream/names.js';
import { connectPeer } from './nats-peer.js';
import { isAtLeast } from './nats-releases.js';
import { startNats } from './nats-server.js';

/** The contract suite's view of a release over 'ws' or 'tcp'. Once started it also has `server` and `peer`. */
export function natsHarness(release, transport = 'ws') {
  let topics = 0;
  const harness = {
    name: `NATS ${release} over ${transport}`,
    kind: 'jetstream',
    features: {
      Exclusive: false,
      Failover: isAtLeast(release, 11),
      KeyShared: isAtLeast(release, 11),
      /** KeyShared spreads topics, not the keys of one. */
      shards: true,
      seek: isAtLeast(release, 14),
      active: isAtLeast(release, 11),
      crashCounting: true,
      tombstones: false,
      orderingKey: false,
      dedupId: true,
      deliverAt: false,
      topicsPattern: false,
    },
    async start() {
      harness.server = await startNats(release);
      harness.url = harness.server.urls[transport];
      harness.peer = await connectPeer(harness.server.url);
    },
    async stop() {
      await harness.peer?.close();
      await harness.server?.stop();
    },
    protocol: (options) => jetstream({ createStream: true, ...options }),
    newTopic: () => `orders.${++topics}`,
    /** So that a crashed consumer's messages return in half a second. */
    async shortenLease(topic, subscription) {
      const { manager, streamOf } = harness.peer;
      await manager.consumers.update(await streamOf(topic), subscription, { ack_wait: 500_000_000 });
    },
    backlog: async (topic, subscription) =>
      (await harness.peer.backlog(topic, subscription)) ??
      harness.peer.backlog(topic, shardName(subscription, topic)),
  };
  return harness;
}
