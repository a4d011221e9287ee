// Listed topics share one socket, which merges them in publish order. Each topic of a pattern has its own.
import type { Subscription, SubscriptionSpec } from '../../seam/consuming.js';
import type { NativeDelivery } from './deliveries.js';
import { askTopics } from './inquiries.js';
import { NativeSource } from './source.js';

export function nativeSubscription(spec: SubscriptionSpec): Subscription<NativeDelivery> {
  const { durable, pattern, deadLetterTopic } = spec;
  let { initialPosition } = spec;
  const listed = new NativeSource('topics', spec);
  return {
    resends: durable ? 'on-reconnect' : 'never',
    takesNacks: durable,
    grows: pattern !== undefined,
    async sources(link) {
      if (!pattern) return [listed];
      const sources = (await askTopics(link))
        .filter((topic) => topic !== deadLetterTopic && matches(pattern, topic))
        .map((topic) => new NativeSource(topic, { ...spec, topics: [topic], initialPosition }));
      initialPosition = 'Earliest';
      return sources;
    },
  };
}

/** This broker has no namespaces. A pattern written for one of Pulsar's finds the names that Pulsar would put there. */
function matches(pattern: NonNullable<SubscriptionSpec['pattern']>, topic: string): boolean {
  if (pattern.namespace === undefined) return pattern.matches(topic);
  const withoutScheme = (name: string): string => name.replace(/^persistent:\/\//, '');
  const prefix = `${withoutScheme(pattern.namespace)}/`;
  const path = topic.includes('/') ? withoutScheme(topic) : `public/default/${topic}`;
  return path.startsWith(prefix) && pattern.matches(path.slice(prefix.length));
}
