// The topics that a subscription stands for.
import type { SubscriptionSpec } from '../../../seam/consuming.js';
import type { Link } from '../../../seam/link.js';
import { MillraceError } from '../../../support/errors.js';
import { invalidOption, show } from '../../../support/options.js';
import type { Admin } from '../admin.js';
import { overlap, parseTopic, type Topic } from '../names.js';

/** Checks the names at once, and gives a function that lists the topics as they are when it is called. */
export function topicFinder(spec: SubscriptionSpec): (admin: Admin, link: Link) => Promise<readonly Topic[]> {
  const { pattern, deadLetterTopic } = spec;
  const topics: Topic[] = [];
  const parseDistinct = (name: string, option: string): Topic => {
    const topic = parseTopic(name, option);
    const twin = topics.find((other) => overlap(topic, other));
    if (twin)
      throw invalidOption(`${option} ${show(name)} overlaps ${show(twin.name)}, which is consumed already`);
    return topic;
  };
  for (const name of spec.topics) topics.push(parseDistinct(name, 'topic'));
  const deadLetters =
    deadLetterTopic === undefined ? undefined : parseDistinct(deadLetterTopic, 'deadLetter.topic');
  if (!pattern) {
    const suspects = topics.filter(({ name }) => /\*|\.\+/.test(name));
    return (_, link) => {
      for (const { name } of suspects.splice(0)) link.warn(takenLiterally(name));
      return Promise.resolve(topics);
    };
  }

  const prefix = pattern.namespace === undefined ? '' : `${pattern.namespace}/`;
  const namespace = parseTopic(`${prefix}any`, 'topicsPattern').path.split('/').slice(1, 3).join('/');
  return async (admin) => {
    const fullNames = await admin.topicsIn(namespace);
    const shortNames = new Set(fullNames.map((name) => name.replace(/^.*\/|-partition-\d+$/g, '')));
    return [...shortNames]
      .filter((name) => pattern.matches(name))
      .map((name) => parseTopic(prefix + name))
      .filter((topic) => !deadLetters || !overlap(topic, deadLetters));
  };
}

function takenLiterally(name: string): MillraceError {
  return new MillraceError(
    'INVALID_OPTION',
    `Pulsar takes ${show(name)} for the name of one topic, and may create it. To match several, use topicsPattern`,
  );
}
