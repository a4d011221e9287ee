import type { Protocol } from '../../seam/protocol.js';
import { boolean, fields, optional, rule } from '../../support/options.js';
import { authenticator, type JetStreamAuth } from './nats/auth.js';
import { isFreeHeaderName, KEY_HEADER } from './headers.js';
import { resourceName } from './names.js';
import { publication } from './publish/publication.js';
import { subscription } from './consume/subscription.js';

export type { JetStreamAuth };

/** The options of {@link jetstream}. */
export interface JetStreamOptions {
  /** The stream that consumers read. By default, whichever holds the topic. */
  stream?: string;
  /** Creates a stream for a topic that none holds, with the server's defaults. Default: false. */
  createStream?: boolean;
  /** The header that carries a message's key, percent-encoded. Default: `Millrace-Key`. */
  keyHeader?: string;
  /** A user and password, an nkey seed or a creds file. A token goes in the client's `token` option. */
  auth?: JetStreamAuth;
}

const headerName = rule<string>(
  'a header name that does not start with Nats- or Millrace-',
  (value) => typeof value === 'string' && (value === KEY_HEADER || isFreeHeaderName(value)),
);

const checkOptions = fields({
  stream: optional(resourceName),
  createStream: optional(boolean, false),
  keyHeader: optional(headerName, KEY_HEADER),
  auth: optional(authenticator),
});

/** NATS JetStream, 2.9 or later, through the server's WebSocket port. Give it to a client as `protocol`. */
export function jetstream(options?: JetStreamOptions): Protocol {
  const settings = checkOptions(options, 'jetstream()');
  return {
    name: 'jetstream',
    features: {},
    isWildcard: (topic) => /[*>]/.test(topic),
    subscription: (spec) => subscription(spec, settings),
    publication: (spec) => publication(spec, settings),
  };
}
