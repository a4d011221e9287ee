import type { Protocol } from '../../../seam/protocol.js';
import { pulsarPublication } from './publication.js';
import { pulsarSubscription } from './subscription.js';

/** The options of `pulsar()` that count over WebSocket, checked. */
export interface WebSocketOptions {
  readonly adminUrl?: string | undefined;
  readonly maxFrameBytes?: number | undefined;
}

/** Pulsar over its WebSocket API, with the admin API for what that lacks. */
export function webSocketProtocol({ adminUrl, maxFrameBytes }: WebSocketOptions): Protocol {
  return {
    name: 'pulsar',
    features: {},
    subscription: (spec) => pulsarSubscription(spec, adminUrl),
    publication: (spec) => pulsarPublication(spec, adminUrl, maxFrameBytes),
  };
}
