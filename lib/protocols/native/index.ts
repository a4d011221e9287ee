import type { Protocol } from '../../seam/protocol.js';
import { askBacklog, askReport, askSubscriptions } from './inquiries.js';
import { openProducer } from './producer-session.js';
import { nativeSubscription } from './subscription.js';

/** These only tune another broker. They are taken and ignored, so that a production program runs in a test. */
const IGNORED = {
  compression: true,
  chunking: true,
  hashingScheme: true,
  producerName: true,
  batching: true,
  metadata: true,
} as const;

/** The embedded broker's protocol, which a Client speaks unless given another. */
export function native(): Protocol {
  return {
    name: 'native',
    redriving: { requireTopic: askSubscriptions, quietMs: 100 },
    features: {
      ...IGNORED,
      tombstones: true,
      onceFor: true,
      dedupId: true,
      deliverAt: true,
      orderingKey: true,
      topicsPattern: true,
    },
    subscription: nativeSubscription,
    publication: (spec) => ({ open: (link) => openProducer(link, spec) }),
    backlog: askBacklog,
    describe: askReport,
    subscriptions: askSubscriptions,
  };
}
