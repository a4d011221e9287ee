import { startBroker } from '../../lib/broker/index.js';

/** The embedded broker, for the contract suite. */
export function embeddedHarness() {
  let broker;
  let topics = 0;
  return {
    name: 'embedded',
    kind: 'native',
    features: {
      Exclusive: true,
      Failover: true,
      KeyShared: true,
      seek: true,
      active: true,
      crashCounting: true,
      tombstones: true,
      orderingKey: true,
      dedupId: true,
      deliverAt: true,
      topicsPattern: true,
    },
    async start() {
      broker = await startBroker();
    },
    stop: () => broker.close(),
    get url() {
      return broker.url;
    },
    protocol: () => undefined,
    newTopic: () => `topic-${++topics}`,
    backlog: async (topic, subscription) => broker.stats(topic, subscription)?.backlog,
  };
}
