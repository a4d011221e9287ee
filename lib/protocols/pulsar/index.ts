// The entry point `millrace/pulsar`.
import type { Protocol } from '../../seam/protocol.js';
import { fields, integer, optional, secret } from '../../support/options.js';
import { pulsarPublication } from './websocket/publication.js';
import { pulsarSubscription } from './websocket/subscription.js';

/** Options for {@link pulsar}. */
export interface PulsarOptions {
  /**
   * The `http://` or `https://` address of Pulsar's admin API, which `seek` needs. In Node it defaults to the
   * client's `url`. In a browser it has no default, and must have the page's origin.
   */
  adminUrl?: string;
  /**
   * The server's `webSocketMaxTextFrameSize`. A message that does not fit, in base64, is refused before it is sent.
   * By default it is 1 MiB, about 768 KiB of payload, unless the admin API tells of more.
   */
  maxFrameBytes?: number;
}

const checkOptions = fields({
  adminUrl: optional(
    secret<string>(
      'an http:// or https:// URL',
      (value) => typeof value === 'string' && /^https?:\/\//i.test(value) && URL.canParse(value),
    ),
  ),
  maxFrameBytes: optional(integer(1024)),
});

/** Apache Pulsar's WebSocket API: `new Client({ url: 'ws://localhost:8080', protocol: pulsar() })`. */
export function pulsar(options?: PulsarOptions): Protocol {
  const { adminUrl, maxFrameBytes } = checkOptions(options, 'pulsar()');
  return {
    name: 'pulsar',
    features: {},
    subscription: (spec) => pulsarSubscription(spec, adminUrl),
    publication: (spec) => pulsarPublication(spec, adminUrl, maxFrameBytes),
  };
}
