// The protocol for nats:// and tls://, apart from index.ts so that browser bundles leave it out.
import type { Protocol } from '../../seam/protocol.js';
import { dialTcp } from './nats/tcp.js';
import { protocolWith } from './protocol.js';
import { checkSettings, type Settings } from './settings.js';

export function jetstreamOverTcp(given: Protocol | undefined): Protocol {
  return protocolWith({ ...((given?.options as Settings | undefined) ?? checkSettings({})), dial: dialTcp });
}
