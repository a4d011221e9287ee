import { Client } from 'millrace';
import { pulsar } from 'millrace/pulsar';
import { adminOf, startPulsar } from '../../brokers/pulsar-server.js';
import { publishBacklog, sharedBacklogs } from './backlogs.js';

const EARLIEST = { ledgerId: -1, entryId: -1 };

/** Starts a Pulsar, unless PULSAR_WS_URL names one. */
export async function startStandalone() {
  const server = process.env.PULSAR_WS_URL ? undefined : await startPulsar();
  const url = server?.url ?? process.env.PULSAR_WS_URL;
  const admin = adminOf(url);
  const onTopic = (method, topic, rest, body) =>
    admin(method, `persistent/public/default/${topic}${rest}`, body);
  const createSubscription = (topic, name) => onTopic('PUT', topic, `/subscription/${name}`, EARLIEST);
  const version = await fetch(`${url.replace(/^ws/, 'http')}/admin/v2/brokers/version`);
  const topics = [];
  return {
    protocol: 'pulsar',
    url,
    version: `Pulsar ${await version.text()}`,
    backlog: sharedBacklogs(`bench-${Date.now().toString(36)}`, async (topic, backlog) => {
      topics.push(topic);
      // Pulsar may discard what no subscription is waiting for.
      await createSubscription(topic, 'keeper');
      await publishBacklog(new Client({ url, protocol: pulsar() }), topic, backlog);
    }),
    createSubscription,
    async pending(topic, subscription) {
      const { subscriptions } = await onTopic('GET', topic, '/stats?getPreciseBacklog=true');
      return subscriptions[subscription].msgBacklog;
    },
    async stop() {
      if (server) await server.stop();
      else await Promise.all(topics.map((topic) => onTopic('DELETE', topic, '?force=true')));
    },
  };
}
