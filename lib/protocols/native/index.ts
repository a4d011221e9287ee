import type { Protocol } from '../../protocol/protocol.js';
import { invalidOption } from '../../support/options.js';
import { openProducer } from './producer-session.js';
import { NativeSubscription } from './subscription.js';

/** The embedded broker's protocol, which a Client speaks unless given another. */
export function native(): Protocol {
  return {
    name: 'native',
    subscription(spec) {
      if (spec.topics.some((topic) => topic === spec.deadLetterTopic)) {
        throw invalidOption('deadLetter.topic must not be a topic that the consumer receives');
      }
      return new NativeSubscription(spec);
    },
    publication: (spec) => ({ open: (link) => openProducer(link, spec) }),
  };
}
