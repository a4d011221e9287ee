// The topics that a subscription stands for.
import type { SubscriptionSpec } from '../../../seam/consuming.js';
import type { Link } from '../../../seam/link.js';
import type { Admin } from '../admin.js';
import {
  distinctTopics,
  overlap,
  parseNamespace,
  parseTopic,
  patternWarning,
  shortNameOf,
  type Topic,
} from '../names.js';

/** Checks the names at once, and gives a function that lists the topics as they are when it is called. */
export function topicFinder(spec: SubscriptionSpec): (admin: Admin, link: Link) => Promise<readonly Topic[]> {
  const { pattern, deadLetterTopic } = spec;
  const listed = distinctTopics(spec, parseTopic);
  if (!pattern) {
    const warnings = listed.flatMap((topic) => patternWarning(topic) ?? []);
    return (_, link) => {
      for (const warning of warnings.splice(0)) link.warn(warning);
      return Promise.resolve(listed);
    };
  }

  const prefix = pattern.namespace === undefined ? '' : `${pattern.namespace}/`;
  // This refuses a non-persistent namespace.
  parseTopic(`${prefix}*`, 'topicsPattern');
  const { namespace } = parseNamespace(pattern.namespace);
  const deadLetters = deadLetterTopic === undefined ? undefined : parseTopic(deadLetterTopic);
  return async (admin) => {
    const fullNames = await admin.topicsIn(namespace);
    const shortNames = new Set(fullNames.map(shortNameOf));
    return [...shortNames]
      .filter((name) => pattern.matches(name))
      .map((name) => parseTopic(prefix + name))
      .filter((topic) => !deadLetters || !overlap(topic, deadLetters));
  };
}
