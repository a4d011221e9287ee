// Fetches for all of one consumer's partitions that one broker leads, one request at a time, on a socket of its own.
// - The broker fills partitions in the order asked, and only the first is sure to get a whole batch. So those that got
//   one go to the back.
// - A partition that wants to join cannot interrupt a long poll. So polls are short after a partition has come, or has
//   had its fill, and grow longer from then on.
import type { Link } from '../../../seam/link.js';
import { toMillraceError } from '../../../support/errors.js';
import { sleepOn } from '../../../support/promises.js';
import type { Connection } from '../connection.js';
import { accepted } from '../errors.js';
import { partitionName } from '../names.js';
import type { AnswerOf, RequestOf } from '../wire/frames.js';
import { CONSUMER, Fetch, READ_COMMITTED } from '../wire/log-apis.js';
import type { Placed } from '../wire/types.js';
import type { TopicIds } from './topic-ids.js';

const MIN_WAIT_MS = 10;
const MAX_WAIT_MS = 500;
/** A broker does not hold a fetch from beyond what it may show, as from behind an open transaction. */
const EMPTY_PAUSE_MS = 50;
const MAX_ANSWER_BYTES = 4 * 1024 * 1024;

export type Fetched = AnswerOf<typeof Fetch>['partitions'][number];

export interface Want extends Placed {
  readonly leaderEpoch: number;
  readonly offset: number;
  readonly maxBytes: number;
}

export interface FetchingPartition {
  /** What to fetch for it, and what to do with the answer, which says whether it has moved on. Undefined when full. */
  want(): (Want & { receive(fetched: Fetched): boolean }) | undefined;
}

export class Fetcher {
  readonly #link: Link;
  readonly #connection: Connection;
  readonly #topicIds: TopicIds;
  readonly #lookEveryMs: number;
  readonly #partitions = new Set<FetchingPartition>();
  #isFetching = false;
  #stirredAt = 0;
  #lookedAt = performance.now();

  constructor(link: Link, connection: Connection, topicIds: TopicIds, lookEveryMs: number) {
    this.#link = link;
    this.#connection = connection;
    this.#topicIds = topicIds;
    this.#lookEveryMs = lookEveryMs;
  }

  add(partition: FetchingPartition): void {
    this.#partitions.add(partition);
    this.stir();
    this.wake();
  }

  remove(partition: FetchingPartition): void {
    this.#partitions.delete(partition);
  }

  /** A partition is left out for now, and may soon want more. */
  stir(): void {
    this.#stirredAt = performance.now();
  }

  /** A partition may want more. */
  wake(): void {
    if (this.#isFetching) return;
    this.#isFetching = true;
    this.#run().catch((error: unknown) =>
      this.#link.fail(toMillraceError(error, 'PROTOCOL_ERROR', 'Could not fetch')),
    );
  }

  async #run(): Promise<void> {
    for (;;) {
      const asked = new Map<
        string,
        NonNullable<ReturnType<FetchingPartition['want']>> & { by: FetchingPartition }
      >();
      for (const by of this.#partitions) {
        const want = by.want();
        if (want) asked.set(partitionName(want), { ...want, by });
      }
      if (asked.size === 0) break;
      const longestMs = Math.min(MAX_WAIT_MS, this.#link.keepAliveMs / 2);
      const waitMs = Math.min(longestMs, Math.max(MIN_WAIT_MS, (performance.now() - this.#stirredAt) / 2));
      const askedAt = performance.now();
      const answers = await fetch(this.#connection, [...asked.values()], Math.ceil(waitMs));
      for (const fetched of answers) {
        const want = asked.get(partitionName(fetched));
        if (!want || !this.#partitions.has(want.by)) continue;
        if (want.receive(fetched) && this.#partitions.delete(want.by)) this.#partitions.add(want.by);
      }
      const wasHeld = performance.now() - askedAt >= waitMs / 2;
      if (!wasHeld && answers.every(({ records }) => records.length === 0))
        await sleepOn(this.#link, EMPTY_PAUSE_MS);
      if (askedAt - this.#lookedAt >= this.#lookEveryMs) await this.#lookUpTopicsOf(answers);
    }
    this.#isFetching = false;
  }

  async #lookUpTopicsOf(places: readonly Placed[]): Promise<void> {
    this.#lookedAt = performance.now();
    const topics = new Set(places.map(({ topic }) => topic));
    await Promise.all(Array.from(topics, (topic) => this.#topicIds.lookUp(this.#connection, topic)));
  }
}

/** The errors of single partitions are for the caller to read. */
export async function fetch(
  connection: Connection,
  wants: readonly Want[],
  maxWaitMs: number,
  isolation = READ_COMMITTED,
): Promise<readonly Fetched[]> {
  const wantedBytes = wants.reduce((sum, { maxBytes }) => sum + maxBytes, 0);
  const request: RequestOf<typeof Fetch> = {
    replica: CONSUMER,
    maxWaitMs,
    minBytes: 1,
    maxBytes: Math.min(MAX_ANSWER_BYTES, wantedBytes),
    isolation,
    // These two stand for no fetch session.
    session: 0,
    sessionEpoch: -1,
    partitions: wants.map((want) => ({ ...want, logStart: -1 })),
    forgotten: [],
    rack: '',
  };
  return accepted(await connection.request(Fetch, request, maxWaitMs), 'to fetch').partitions;
}
