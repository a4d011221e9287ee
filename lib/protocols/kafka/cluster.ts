// Finds a partition's leader and a group's coordinator, and asks what any broker can answer.
// - Nothing is remembered, so every lookup is fresh. Lookups of one topic that overlap share a request.
// - The client's URL alone decides on TLS. Of an address that a broker names, only host and port are used.
// - The broker is never allowed to create a topic by itself.
import type { Link } from '../../seam/link.js';
import { retryWhile } from '../../seam/on-link.js';
import { MillraceError } from '../../support/errors.js';
import { show } from '../../support/options.js';
import { Connection } from './connection.js';
import { accepted, isPassing, reasonOf, Refusal } from './errors.js';
import { partitionName } from './names.js';
import type { Settings } from './options.js';
import { CreateTopics, FindCoordinator, Metadata } from './wire/cluster-apis.js';
import { NO_TOPIC_ID } from './wire/flexible.js';
import type { AnswerOf } from './wire/frames.js';
import { TopicId, topicIdRequest } from './wire/topic-id.js';
import type { Placed } from './wire/types.js';

type Layout = AnswerOf<typeof Metadata>;

export interface Leader {
  readonly url: URL;
  /** Rises with each election. */
  readonly epoch: number;
}

export class Cluster {
  readonly settings: Settings;
  readonly #lookups = new WeakMap<Connection, Map<string, Promise<unknown>>>();

  constructor(settings: Settings) {
    this.settings = settings;
  }

  /** Uses the client's connection to a broker for as long as `question` takes. The broker must not hold it up. */
  async ask<T>(link: Link, url: URL, question: (connection: Connection) => Promise<T>): Promise<T> {
    const shared = await link.share(`kafka asking ${url.host}`, (own) =>
      Connection.open(own, url, this.settings),
    );
    return question(shared.connection).finally(() => shared.release());
  }

  /** Rejects with TOPIC_NOT_FOUND if the topic is missing, unless it `mayCreate` it. */
  partitionCount(link: Link, topic: string, mayCreate = this.settings.createTopics): Promise<number> {
    return this.retrying(link, async () => {
      const layout = await this.#lookUp(link, topic);
      const [found] = layout.topics;
      if (reasonOf(found?.error ?? 0) === 'UNKNOWN_TOPIC_OR_PARTITION') {
        if (!mayCreate) throw missingTopic(topic);
        await this.#create(link, topic, layout);
      }
      return accepted(found, `to look up ${show(topic)}`).partitions.length;
    });
  }

  /** One lookup. While there is no leader, it rejects with a passing Refusal. */
  async leader(link: Link, place: Placed): Promise<Leader> {
    const what = `to name the leader of ${show(partitionName(place))}`;
    const { topics, brokers } = await this.#lookUp(link, place.topic);
    const found = accepted(topics[0], what).partitions.find(({ partition }) => partition === place.partition);
    const broker = brokers.find(({ id }) => id === found?.leader);
    if (!found || !broker)
      throw new Refusal(what, found ? 'LEADER_NOT_AVAILABLE' : 'UNKNOWN_TOPIC_OR_PARTITION');
    return { url: addressOf(link, broker), epoch: found.leaderEpoch };
  }

  /** Tells a topic from an earlier one of its name. Undefined where the broker gives topics no id. */
  topicId(link: Link, topic: string): Promise<string | undefined> {
    return this.#askOnce(link, `id ${topic}`, async (connection) => {
      if (!connection.serves(TopicId)) return undefined;
      const { id } = accepted(
        await connection.request(TopicId, topicIdRequest(topic)),
        `to look up ${show(topic)}`,
      );
      return id === NO_TOPIC_ID ? undefined : id;
    });
  }

  /** One lookup. While there is no coordinator, it rejects with a passing Refusal. */
  async coordinator(link: Link, group: string): Promise<URL> {
    const answer = await this.ask(link, link.url, (connection) =>
      connection.request(FindCoordinator, { key: group, keyType: 0 }),
    );
    return addressOf(link, accepted(answer, `to name the coordinator of ${show(group)}`));
  }

  async brokers(link: Link): Promise<URL[]> {
    const { brokers } = await this.ask(link, link.url, (connection) => describe(connection, []));
    return brokers.map((broker) => addressOf(link, broker));
  }

  /** Like `patiently`, for an attempt that makes lookups. It keeps their connection open meanwhile. */
  retrying<T>(link: Link, attempt: () => Promise<T>): Promise<T> {
    return this.ask(link, link.url, () => patiently(link, attempt));
  }

  async #lookUp(link: Link, topic: string): Promise<Layout> {
    const layout = await this.#askOnce(link, `layout ${topic}`, (connection) =>
      describe(connection, [topic]),
    );
    link.discovered(layout.brokers.map((broker) => addressOf(link, broker)));
    return layout;
  }

  /** Those who ask under one key while an answer is awaited share it. */
  #askOnce<T>(link: Link, key: string, question: (connection: Connection) => Promise<T>): Promise<T> {
    return this.ask(link, link.url, (connection) => {
      const underWay = this.#lookups.get(connection) ?? new Map<string, Promise<unknown>>();
      const answer = underWay.get(key) ?? question(connection).finally(() => underWay.delete(key));
      this.#lookups.set(connection, underWay.set(key, answer));
      return answer as Promise<T>;
    });
  }

  /** In a cluster that has ZooKeeper, only the controller can. */
  async #create(link: Link, name: string, { brokers, controller }: Layout): Promise<void> {
    const broker = brokers.find(({ id }) => id === controller);
    const url = broker ? addressOf(link, broker) : link.url;
    const request = {
      topics: [{ name, partitions: -1, replicas: -1, placements: [], settings: [] }],
      timeoutMs: Math.ceil(link.timeoutMs / 2),
      validateOnly: false,
    };
    const [created] = (await this.ask(link, url, (connection) => connection.request(CreateTopics, request)))
      .topics;
    if (reasonOf(created?.error ?? 0) !== 'TOPIC_ALREADY_EXISTS')
      accepted(created, `to create ${show(name)}`);
  }
}

/** Runs `attempt` again after each passing Refusal. */
export function patiently<T>(link: Link, attempt: () => Promise<T>): Promise<T> {
  return retryWhile(isPassing, link, attempt);
}

/** The number of partitions of each of these topics that can be seen. Null stands for all but Kafka's own. */
export async function partitionCounts(
  connection: Connection,
  topics: readonly string[] | null,
): Promise<Map<string, number>> {
  const layout = await describe(connection, topics);
  const seen = layout.topics.filter(
    ({ partitions, isInternal }) => partitions.length && (topics ?? !isInternal),
  );
  return new Map(seen.map(({ name, partitions }) => [name, partitions.length]));
}

function describe(connection: Connection, topics: readonly string[] | null): Promise<Layout> {
  return connection.request(Metadata, {
    topics,
    allowAutoTopicCreation: false,
    includeClusterOperations: false,
    includeTopicOperations: false,
  });
}

function addressOf(link: Link, { host, port }: { host: string; port: number }): URL {
  const address = `${link.url.protocol}//${host.includes(':') ? `[${host}]` : host}:${port}`;
  if (URL.canParse(address)) return new URL(address);
  const text = `A broker gives its address as ${show(`${host}:${port}`)}. Check its advertised.listeners`;
  throw new MillraceError('PROTOCOL_ERROR', text);
}

function missingTopic(topic: string): MillraceError {
  const advice = 'Check its name, create it, or use kafka({ createTopics: true })';
  return new MillraceError('TOPIC_NOT_FOUND', `Kafka has no topic ${show(topic)}. ${advice}`);
}
