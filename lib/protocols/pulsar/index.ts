// The entry point `millrace/pulsar`.
import type { Protocol } from '../../seam/protocol.js';
import { checkOptions, type PulsarOptions } from './options.js';
import { pulsarPublication } from './websocket/publication.js';
import { pulsarSubscription } from './websocket/subscription.js';

export type { PulsarOptions } from './options.js';

/**
 * Apache Pulsar. A `ws://` URL needs it: `new Client({ url: 'ws://localhost:8080', protocol: pulsar() })`.
 * A `pulsar://` URL needs it only for its options.
 */
export function pulsar(options?: PulsarOptions): Protocol {
  const checked = checkOptions(options, 'pulsar()');
  const { adminUrl, maxFrameBytes } = checked;
  return {
    name: 'pulsar',
    options: checked,
    features: {},
    subscription: (spec) => pulsarSubscription(spec, adminUrl),
    publication: (spec) => pulsarPublication(spec, adminUrl, maxFrameBytes),
  };
}
