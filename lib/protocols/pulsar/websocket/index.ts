import type { Link } from '../../../seam/link.js';
import type { Feature, Features, Protocol } from '../../../seam/protocol.js';
import { Admin } from '../admin.js';
import { parseTopic } from '../names.js';
import type { PulsarOptions } from '../options.js';
import { backlogOf, reportOf } from '../report.js';
import { splitPattern } from '../topics.js';
import { webSocketPublication } from './publication.js';
import { WebSocketSubscription } from './subscription.js';

const BINARY_ONLY: readonly Feature[] = [
  'tombstones',
  'onceFor',
  'avro',
  'orderingKey',
  'partition',
  'chunking',
  'accessMode',
  'encryption',
  'decryption',
  'readCompacted',
  'stickyRanges',
  'metadata',
  'batching',
  'initialSequenceId',
  'sequenceId',
];
const FEATURES: Features = {
  ...Object.fromEntries(
    BINARY_ONLY.map((name) => [name, "Pulsar's WebSocket API lacks it. Use a pulsar:// URL"]),
  ),
  deliverAt: true,
  replicateTo: true,
  compression: true,
  producerName: true,
  hashingScheme: true,
  priority: true,
  topicsPattern: true,
};

/** Pulsar over its WebSocket API, with the admin API for what that lacks. */
export function webSocketProtocol(options: PulsarOptions): Protocol {
  const admin = async (link: Link): Promise<Admin> => {
    await link.renewToken();
    return new Admin(link, options.adminUrl);
  };
  const subscriptions = async (link: Link, topic: string): Promise<string[]> =>
    (await admin(link)).subscriptions(parseTopic(topic));
  return {
    name: 'pulsar',
    features: FEATURES,
    redriving: { requireTopic: subscriptions },
    subscription: (spec) => new WebSocketSubscription(spec, options.adminUrl),
    publication: (spec) => webSocketPublication(spec, options),
    splitPattern,
    backlog: async (link, topic, name) => backlogOf(await admin(link), parseTopic(topic), name),
    describe: async (link, topic, name) => reportOf(await admin(link), parseTopic(topic), name),
    subscriptions,
  };
}
