import type { Protocol } from '../../seam/protocol.js';
import { openProducer } from './producer-session.js';
import { NativeSubscription } from './subscription.js';

/** The embedded broker's protocol, which a Client speaks unless given another. */
export function native(): Protocol {
  return {
    name: 'native',
    features: {},
    subscription: (spec) => new NativeSubscription(spec),
    publication: (spec) => ({ open: (link) => openProducer(link, spec) }),
  };
}
