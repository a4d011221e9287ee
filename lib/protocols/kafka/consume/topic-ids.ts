// Tells a topic from an earlier one of its name. A fetch goes by name, so when a topic is made again between two
// fetches, Kafka refuses only the partitions that are now too short. The others learn of it here.
import { topicIdOf } from '../cluster.js';
import type { Connection } from '../connection.js';
import { Refusal } from '../errors.js';

export class TopicIds {
  /** By name, each topic that a partition has read. */
  readonly #read = new Map<string, Set<string>>();
  /** By name, what the last lookup gave. */
  readonly #latest = new Map<string, string | undefined>();

  /** A partition now reads the topic with this id. True for the first to find that it has taken another's place. */
  follow(topic: string, id: string | undefined): boolean {
    this.#latest.set(topic, id);
    if (id === undefined) return false;
    const ids = this.#read.get(topic) ?? new Set();
    const isReplacement = ids.size > 0 && !ids.has(id);
    this.#read.set(topic, ids.add(id));
    return isReplacement;
  }

  isOutdated(topic: string, id: string | undefined): boolean {
    return id !== undefined && id !== (this.#latest.get(topic) ?? id);
  }

  async lookUp(connection: Connection, topic: string): Promise<void> {
    try {
      this.#latest.set(topic, await topicIdOf(connection, topic));
    } catch (error) {
      // The next fetch meets the same refusal, and reports it.
      if (!(error instanceof Refusal)) throw error;
    }
  }
}
