// A stream with a `subject_transform` stores messages under other subjects than they were published to, and a
// consumer's filter sees only those.
import type { Link } from '../../../seam/link.js';
import { MillraceError } from '../../../support/errors.js';
import { show } from '../../../support/options.js';
import { covers, overlap } from '../names.js';
import type { Holding } from '../streams.js';

/** Throws for a topic whose messages are all renamed out of its reach, and warns if some are. */
export function checkRenaming({ name, info, topics }: Holding, link: Link): void {
  const transform = info?.config.subject_transform;
  if (!transform) return;
  const source = transform.src || '>';
  for (const topic of topics.filter((each) => overlap(each, source))) {
    const isWhole = covers(source, topic);
    const stored = storedName(isWhole ? topic : source, source, transform.dest);
    if (topics.some((each) => overlap(each, stored))) continue;
    const error = new MillraceError(
      'TOPIC_NOT_FOUND',
      `The stream ${name} stores ${show(isWhole ? topic : source)} as ${show(stored)}. ` +
        `Subscribe to that, with jetstream({ stream: ${show(name)} })`,
    );
    if (isWhole) throw error;
    link.warn(error);
  }
}

/** What a function other than `wildcard` gives is not worked out, and reads as a wildcard. */
function storedName(topic: string, source: string, destination: string): string {
  const tokens = topic.split('.');
  const pattern = source.split('.');
  const matched = tokens.filter((_, at) => pattern[at] === '*');
  const stored = [];
  for (const token of destination.split('.')) {
    const [, index] = /^(?:\$|\{\{\s*wildcard\s*\(\s*)(\d+)/i.exec(token) ?? [];
    if (token === '>') stored.push(...tokens.slice(pattern.length - 1));
    else if (index) stored.push(matched[Number(index) - 1] ?? '*');
    else if (/\{\{\s*(split|slice)/i.test(token)) return [...stored, '>'].join('.');
    else stored.push(token.includes('{{') ? '*' : token);
  }
  return stored.join('.');
}
