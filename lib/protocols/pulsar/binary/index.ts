// Pulsar over its binary protocol. Node only.
import type { Features, Protocol } from '../../../seam/protocol.js';
import type { PulsarOptions } from '../options.js';
import { splitPattern } from '../topics.js';
import { Cluster } from './cluster.js';
import { BinarySubscription } from './consume/subscription.js';
import { binaryPublication } from './publish/publication.js';
import { redriving } from './redriving.js';
import { reports } from './report.js';

const FEATURES: Required<Features> = {
  tombstones: true,
  avro: true,
  dedupId: 'To send the result of a received message once, use onceFor',
  topic: 'Make a producer for each topic',
  onceFor: true,
  deliverAt: true,
  orderingKey: true,
  partition: true,
  compression: true,
  producerName: true,
  hashingScheme: true,
  chunking: true,
  accessMode: true,
  encryption: true,
  decryption: true,
  readCompacted: true,
  stickyRanges: true,
  priority: true,
  topicsPattern: true,
  metadata: true,
  batching: true,
  initialSequenceId: true,
  sequenceId: true,
  replicateTo: true,
};

export function binaryProtocol(options: PulsarOptions = {}): Protocol {
  const cluster = new Cluster(options);
  return {
    name: 'pulsar',
    features: FEATURES,
    options,
    redriving: redriving(cluster),
    subscription: (spec) => new BinarySubscription(spec, cluster, options.adminUrl),
    publication: (spec) => binaryPublication(spec, cluster),
    splitPattern,
    ...reports(cluster, options.adminUrl),
  };
}
