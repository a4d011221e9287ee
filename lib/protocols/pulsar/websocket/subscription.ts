// Checks a subscription against what Pulsar can do, and opens its sessions.
import type { Source, Subscription, SubscriptionSpec } from '../../../seam/consuming.js';
import { MillraceError } from '../../../support/errors.js';
import { invalidOption, show } from '../../../support/options.js';
import { Admin } from '../admin.js';
import { type Delivered, PulsarConsumerSession } from './consumer-session.js';
import { checkName, overlap, parseTopic, type Topic, uniqueName } from '../names.js';
import { isShared } from './stall-watch.js';

const EARLIEST_IN_DOUBT =
  "Pulsar's admin API did not give the server's version. Before 4.0, a new subscription starts at the latest " +
  "message despite initialPosition: 'Earliest'. Set pulsar({ adminUrl })";
const RESUMED_AT_LATEST =
  'A non-durable consumer on Pulsar resumes at the latest message, so it may have missed some. ' +
  'Use a durable subscription to get them all';

export function pulsarSubscription(
  spec: SubscriptionSpec,
  adminUrl: string | undefined,
): Subscription<Delivered> {
  const topics = checkTopics(spec);
  checkName(spec.name, 'subscription');
  checkName(spec.consumerName, 'consumerName');
  const durableName = spec.durable ? spec.name : undefined;
  let hasOpened = false;

  /** Resolves with whether 'Earliest' is now certain to be honoured. */
  async function secureEarliest(admin: Admin): Promise<boolean> {
    const isOld = await admin.ignoresInitialPosition();
    if (!isOld) return isOld === false;
    if (durableName === undefined) {
      throw new MillraceError(
        'UNSUPPORTED',
        "Before Pulsar 4.0 a non-durable consumer cannot start at 'Earliest'. Use a durable subscription",
      );
    }
    await Promise.all(topics.map((topic) => admin.createSubscription(topic, durableName)));
    return true;
  }

  const source: Source<Delivered> = {
    name: 'topics',
    async open(link, sink) {
      await link.renewToken();
      const admin = new Admin(link, adminUrl);
      const hasLostItsPlace = hasOpened && !spec.durable;
      const position = hasLostItsPlace ? 'Latest' : (spec.initialPosition as 'Earliest' | 'Latest');
      const isInDoubt =
        position === 'Earliest' && !hasOpened && admin.isConfigured && !(await secureEarliest(admin));
      const session = new PulsarConsumerSession(link, sink, admin, {
        topics,
        durableName,
        cursorPrefix: spec.name,
        // A name of its own lets a consumer find itself in the broker's statistics.
        consumerName: spec.consumerName ?? uniqueName(),
        type: spec.durable ? spec.type : 'Exclusive',
        window: spec.window,
      });
      await session.connect(position);
      hasOpened = true;
      if (isInDoubt) link.warn(new MillraceError('UNSUPPORTED', EARLIEST_IN_DOUBT));
      if (hasLostItsPlace) link.warn(new MillraceError('CONNECTION_FAILED', RESUMED_AT_LATEST));
      return session;
    },
  };
  return {
    resends: spec.durable ? 'on-reconnect' : 'never',
    // On Exclusive and Failover, one nack would bring back every unacked message.
    takesNacks: spec.durable && isShared(spec.type),
    grows: false,
    sources: () => Promise.resolve([source]),
  };
}

function checkTopics({ topics: names, deadLetterTopic }: SubscriptionSpec): Topic[] {
  const topics: Topic[] = [];
  const parseDistinct = (name: string, option: string): Topic => {
    const topic = parseTopic(name, option);
    const twin = topics.find((other) => overlap(topic, other));
    if (twin)
      throw invalidOption(`${option} ${show(name)} overlaps ${show(twin.name)}, which is consumed already`);
    return topic;
  };
  for (const name of names) topics.push(parseDistinct(name, 'topic'));
  if (deadLetterTopic !== undefined) parseDistinct(deadLetterTopic, 'deadLetter.topic');
  return topics;
}
