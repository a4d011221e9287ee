// The Pulsar that the specs share: the one at PULSAR_WS_URL, or else one started on first use, which ends with
// this process.
import { randomUUID } from 'node:crypto';
import { pulsar } from '../../lib/protocols/pulsar/index.js';
import { adminOf, startPulsar } from './pulsar-server.js';

let shared;

/** A topic's path in the admin API. */
export function topicPath(topic) {
  const parts = topic.replace('persistent://', '').split('/');
  return ['persistent', ...['public', 'default', ...parts].slice(-3)].map(encodeURIComponent).join('/');
}

/** The broker's statistics for a subscription, or undefined if there is none. */
export async function subscriptionStats(admin, topic, subscription) {
  const path = topicPath(topic);
  const stats =
    (await admin('GET', `${path}/stats?getPreciseBacklog=true`)) ??
    (await admin('GET', `${path}/partitioned-stats?getPreciseBacklog=true`));
  return stats?.subscriptions[subscription];
}

export function pulsarHarness() {
  const harness = {
    name: 'Pulsar',
    kind: 'pulsar',
    features: {
      Exclusive: true,
      Failover: true,
      KeyShared: true,
      seek: true,
      active: false,
      crashCounting: false,
    },
    url: undefined,
    /** `(method, path, body)`, below /admin/v2/. */
    admin: undefined,
    async start() {
      harness.url = process.env.PULSAR_WS_URL || (await (shared ??= startPulsar())).url;
      harness.admin = adminOf(harness.url);
    },
    /** Leaves the broker to the next suite. */
    async stop() {},
    // Admin calls go straight to the broker, so that a proxy in front of `url` sees only WebSockets.
    protocol: (options) => pulsar({ adminUrl: harness.url.replace(/^ws/, 'http'), ...options }),
    newTopic: () => `millrace-${randomUUID().slice(0, 13)}`,
    backlog: async (topic, subscription) =>
      (await subscriptionStats(harness.admin, topic, subscription))?.msgBacklog,
  };
  return harness;
}
