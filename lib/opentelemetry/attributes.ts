// Attributes by OpenTelemetry's messaging semantic conventions. None holds a payload, a key or a credential.
import type { Attributes } from '@opentelemetry/api';
import type { ClientOptions } from '../client-options.js';
import type { SubscribeOptions } from '../consumer/subscribe-options.js';
import type { Protocol } from '../seam/protocol.js';

export const DESTINATION = 'messaging.destination.name';
export const TEMPLATE = 'messaging.destination.template';
export const MESSAGE_ID = 'messaging.message.id';

const SYSTEMS: Record<Protocol['name'], string> = { native: 'millrace', pulsar: 'pulsar', jetstream: 'nats' };

/** With several URLs there is no one server to name. */
export function brokerAttributes({ url, protocol }: ClientOptions): Attributes {
  const system = { 'messaging.system': SYSTEMS[protocol?.name ?? 'native'] };
  const [only, second] = [url].flat();
  if (only === undefined || second !== undefined) return system;
  const { hostname, port, protocol: scheme } = new URL(only);
  return {
    ...system,
    'server.address': hostname.replace(/^\[|\]$/g, ''),
    'server.port': Number(port) || (scheme === 'wss:' ? 443 : 80),
  };
}

/** A wildcard may match any number of topics, so it is a template, which stands in for them in metrics. */
export function subscriptionAttributes(
  { topic = '', topics = [topic], subscription }: Pick<SubscribeOptions, 'topic' | 'topics' | 'subscription'>,
  protocol: Protocol | undefined,
): Attributes {
  const attributes: Attributes = {};
  if (subscription !== undefined) attributes['messaging.destination.subscription.name'] = subscription;
  if (topics.some((each) => protocol?.isWildcard?.(each))) attributes[TEMPLATE] = topics.join(',');
  else if (topics.length === 1) attributes[DESTINATION] = topics[0];
  return attributes;
}

export function operationAttributes(operation: 'send' | 'process'): Attributes {
  return { 'messaging.operation.name': operation, 'messaging.operation.type': operation };
}
