// What all the partitions of one consumer have in common: which topics it reads, and from where to where.
import type { SubscriptionSpec } from '../../../seam/consuming.js';
import type { Link, Shared } from '../../../seam/link.js';
import { type Cluster, partitionCounts } from '../cluster.js';
import { Connection } from '../connection.js';
import { partitionName } from '../names.js';
import { LATEST } from '../wire/log-apis.js';
import type { Placed } from '../wire/types.js';
import { Fetcher } from './fetcher.js';
import { checkTarget, listOffsets, locate, type Offsets, placesOf } from './offsets.js';

const MAX_FETCH_BYTES = 512 * 1024;

let consumers = 0;

export class Reading {
  readonly cluster: Cluster;
  readonly spec: SubscriptionSpec;
  /** Where `initialPosition` lay at subscribe, until it is used. Any other partition starts at its earliest message. */
  starts: Offsets = new Map();
  /** With `stopAtEnd`, the partitions that there were at subscribe. */
  placesWithEnds: readonly Placed[] = [];
  /** How many partitions have a session now. */
  sessions = 0;
  /** A partition was not found, so the topics may have changed. */
  hasMissed = false;
  readonly #id = ++consumers;
  /** By name, each topic that has had it. */
  readonly #topicIds = new Map<string, Set<string>>();
  #ends: Offsets = new Map();

  constructor(cluster: Cluster, spec: SubscriptionSpec) {
    this.cluster = cluster;
    this.spec = spec;
  }

  /** The most to fetch for one partition. Each holds two such at most, so all hold half the queue's bytes at most. */
  get fetchBytes(): number {
    return Math.min(MAX_FETCH_BYTES, Math.ceil(this.spec.window.bytes / 4 / Math.max(1, this.sessions)));
  }

  /** The number of partitions of each topic that is there now. */
  async survey(connection: Connection): Promise<Map<string, number>> {
    const { topics, pattern } = this.spec;
    if (!pattern) return partitionCounts(connection, topics);
    return new Map(
      [...(await partitionCounts(connection, null))].filter(([topic]) => pattern.matches(topic)),
    );
  }

  async places(link: Link): Promise<Placed[]> {
    return placesOf(await this.cluster.ask(link, link.url, (connection) => this.survey(connection)));
  }

  /** Like `places`, at subscribe: a missing topic is created or refused. */
  async firstPlaces(link: Link): Promise<Placed[]> {
    const { cluster, spec } = this;
    if (spec.pattern) return this.places(link);
    const counts = spec.topics.map(
      async (topic) => [topic, await cluster.partitionCount(link, topic)] as const,
    );
    return placesOf(new Map(await Promise.all(counts)));
  }

  /** Notes the `starts` of the partitions that are `fresh`, and the `ends` of all. */
  async noteBounds(link: Link, all: readonly Placed[], fresh: readonly Placed[]): Promise<void> {
    const { cluster, spec } = this;
    if (fresh.length > 0) {
      checkTarget(spec.initialPosition, all);
      this.starts = await locate(cluster, link, fresh, spec.initialPosition);
    }
    if (!spec.stopAtEnd) return;
    this.#ends = await listOffsets(cluster, link, all, LATEST);
    this.placesWithEnds = all;
  }

  /** With `stopAtEnd`, the first offset that is not wanted. */
  endOf(place: Placed): number {
    return this.#ends.get(partitionName(place)) ?? 0;
  }

  /** True for the first partition to find that its topic has taken another's place. */
  noteTopicId({ topic }: Placed, id: string): boolean {
    const ids = this.#topicIds.get(topic) ?? new Set();
    const isReplacement = ids.size > 0 && !ids.has(id);
    this.#topicIds.set(topic, ids.add(id));
    return isReplacement;
  }

  fetcherAt(link: Link, url: URL): Promise<Shared<Fetcher>> {
    return link.share(
      `kafka fetching ${this.#id} ${url.host}`,
      async (own) => new Fetcher(own, await Connection.open(own, url, this.cluster.settings)),
    );
  }
}
