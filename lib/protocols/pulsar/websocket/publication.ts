// Opens a producer's sessions, and makes sure that a dead-letter topic keeps what it is given.
import type { Link } from '../../../seam/link.js';
import type { Publication, PublicationSpec } from '../../../seam/publishing.js';
import { Admin } from '../admin.js';
import { parseTopic, type Topic } from '../names.js';
import { PulsarProducerSession } from './producer-session.js';
import { TopicSocket } from './topic-socket.js';

/** Pulsar discards what no subscription is waiting for. */
const DEAD_LETTER_SUBSCRIPTION = 'dead-letters';

export function pulsarPublication(
  spec: PublicationSpec,
  adminUrl: string | undefined,
  maxFrameBytes: number | undefined,
): Publication {
  const topic = parseTopic(spec.topic);
  return {
    async open(link) {
      await link.renewToken();
      const admin = new Admin(link, adminUrl);
      if (spec.retained) await retain(link, topic, admin);
      const session = new PulsarProducerSession(link, topic, admin, maxFrameBytes);
      await session.ready();
      return session;
    },
  };
}

/** The admin API goes first, because it works whoever is reading the dead letters, and takes none from them. */
async function retain(link: Link, topic: Topic, admin: Admin): Promise<void> {
  if (await admin.tryToCreateSubscription(topic, DEAD_LETTER_SUBSCRIPTION)) return;
  const query = {
    subscriptionType: 'Shared',
    subscriptionInitialPosition: 'Earliest',
    receiverQueueSize: 1,
  };
  const socket = new TopicSocket(link, { topic, subscription: DEAD_LETTER_SUBSCRIPTION, query });
  await socket.ready();
  await socket.close();
}
