// Fetches for all of one consumer's partitions that one broker leads, one request at a time, on a socket of its own.
// - The broker fills partitions in the order asked, and only the first is sure to get a whole batch. So those that got
//   one go to the back.
// - A partition that wants to join cannot interrupt a long poll. So polls are short after a partition has come, or has
//   had its fill, and grow longer from then on.
import type { Link } from '../../../seam/link.js';
import { toMillraceError } from '../../../support/errors.js';
import { sleepOn } from '../../../support/promises.js';
import type { Connection } from '../connection.js';
import { partitionName } from '../names.js';
import { fetch, type Fetched, type Want } from './fetch.js';

const MIN_WAIT_MS = 10;
const MAX_WAIT_MS = 500;
/** A broker does not hold a fetch from beyond what it may show, as from behind an open transaction. */
const EMPTY_PAUSE_MS = 50;

export interface FetchingPartition {
  /** What to fetch for it, and what to do with the answer, which says whether it has moved on. Undefined when full. */
  want(): (Want & { receive(fetched: Fetched): boolean }) | undefined;
}

export class Fetcher {
  readonly #link: Link;
  readonly #connection: Connection;
  readonly #partitions = new Set<FetchingPartition>();
  #isFetching = false;
  #stirredAt = 0;

  constructor(link: Link, connection: Connection) {
    this.#link = link;
    this.#connection = connection;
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
    }
    this.#isFetching = false;
  }
}
