// Finds the topics and partitions that a subscription covers now.
import type { SubscriptionSpec } from '../../../../seam/consuming.js';
import type { Link } from '../../../../seam/link.js';
import { show } from '../../../../support/options.js';
import {
  overlap,
  parseAnyTopic,
  parseNamespace,
  partitionIndexOf,
  partitionOf,
  shortNameOf,
  type Topic,
} from '../../names.js';
import type { Cluster } from '../cluster.js';

/** Such as `__change_events`, which older brokers list with the rest. */
const SYSTEM_TOPIC = /^__|__transaction_pending_ack$/;

/** The topic itself if it has no partitions. */
export async function partitionsOf(
  link: Link,
  cluster: Cluster,
  topic: Topic,
  autoCreation = true,
): Promise<Topic[]> {
  const count =
    partitionIndexOf(topic) === undefined ? await cluster.partitionCount(link, topic, autoCreation) : 0;
  return count === 0 ? [topic] : Array.from({ length: count }, (_, index) => partitionOf(topic, index));
}

/** Gives a function that lists what matches. The broker's own filter has another dialect, so it is not used. */
export function matchingTopics(
  { patternDomains, deadLetterTopic }: SubscriptionSpec,
  pattern: NonNullable<SubscriptionSpec['pattern']>,
  cluster: Cluster,
): (link: Link) => Promise<Topic[]> {
  const { namespace, isPersistent } = parseNamespace(pattern.namespace);
  const mode = patternDomains ?? (isPersistent ? 'Persistent' : 'NonPersistent');
  const deadLetters =
    deadLetterTopic === undefined ? undefined : parseAnyTopic(deadLetterTopic, 'deadLetter.topic');
  return async (link) => {
    const { topics = [] } = await cluster.ask(
      link,
      'topics',
      { namespace, mode },
      `to list ${show(namespace)}`,
    );
    return topics
      .filter((fullName) => {
        const shortName = shortNameOf(fullName);
        return !SYSTEM_TOPIC.test(shortName) && pattern.matches(shortName);
      })
      .map((fullName) => parseAnyTopic(fullName))
      .filter((topic) => !deadLetters || !overlap(topic, deadLetters));
  };
}
