// Looks at a durable subscription through a consumer that has no permits, and so takes no message.
import type { Link } from '../../../../seam/link.js';
import { show } from '../../../../support/options.js';
import { sleepOn } from '../../../../support/promises.js';
import type { Topic } from '../../names.js';
import { Attachment } from '../attachment.js';
import type { Cluster } from '../cluster.js';
import { isRefusal } from '../errors.js';

/** The broker deletes a closed non-durable cursor by name, a moment later. A durable one must not take it meanwhile. */
const CLEAN_UP_MS = 100;

export class Probe {
  readonly #link: Link;
  readonly #cluster: Cluster;
  readonly #topic: Topic;
  readonly #subscription: string;

  constructor(link: Link, cluster: Cluster, topic: Topic, subscription: string) {
    this.#link = link;
    this.#cluster = cluster;
    this.#topic = topic;
    this.#subscription = subscription;
  }

  /** Asking for it would create it. But the broker refuses a non-durable subscription that has a durable one's name. */
  async exists(): Promise<boolean> {
    try {
      await this.#visit(false, () => Promise.resolve());
    } catch (error) {
      if (isRefusal(error, 'TopicNotFound')) return false;
      if (isRefusal(error, 'NotAllowedError') && /durable subscription/i.test(error.message)) return true;
      throw error;
    }
    await sleepOn(this.#link, CLEAN_UP_MS);
    return false;
  }

  /** It must exist. Rejects with SUBSCRIPTION_BUSY if its consumers are other than Shared. */
  backlog(): Promise<number> {
    return this.#visit(true, async (attachment) => {
      const stats = await attachment.request(
        'consumerStats',
        { consumerId: attachment.id },
        'to count a backlog',
      );
      return stats.backlog ?? 0;
    });
  }

  #visit<T>(durable: boolean, look: (attachment: Attachment) => Promise<T>): Promise<T> {
    return this.#cluster.withOwner(this.#link, this.#topic, async (connection) => {
      const attachment = new Attachment(this.#link, connection, 'consumer', { notice: () => undefined });
      try {
        await attachment.request(
          'subscribe',
          {
            consumerId: attachment.id,
            topic: this.#topic.fullName,
            subscription: this.#subscription,
            subType: 'Shared',
            durable,
            initialPosition: 'Earliest',
            forceTopicCreation: false,
          },
          `to look at ${show(this.#subscription)} on ${show(this.#topic.name)}`,
        );
        const found = await look(attachment);
        await attachment.close();
        return found;
      } finally {
        attachment.abandon();
      }
    });
  }
}
