// How much of some partitions is unfinished, and which message has waited longest.
import type { Oldest } from '../../../seam/consuming.js';
import type { Link } from '../../../seam/link.js';
import { show } from '../../../support/options.js';
import type { Cluster } from '../cluster.js';
import { accepted } from '../errors.js';
import { partitionName } from '../names.js';
import { EARLIEST, LATEST, READ_COMMITTED, READ_UNCOMMITTED } from '../wire/log-apis.js';
import type { Placed } from '../wire/types.js';
import { Cursor } from './cursor.js';
import type { KafkaDelivery } from './delivery.js';
import { fetch } from './fetch.js';
import { FinishedOffsets } from './finished.js';
import { listOffsets } from './offsets.js';

const PEEK_BYTES = 16 * 1024;

export interface Progress {
  readonly place: Placed;
  readonly finished: FinishedOffsets;
}

interface Backlog {
  /** Offsets, so markers and compacted gaps that have not been read yet count too. */
  readonly messages: number;
  /** The partitions that have any, each with its first unfinished offset that is still in the log. */
  readonly waiting: readonly { readonly place: Placed; readonly offset: number }[];
}

export async function measureBacklog(
  cluster: Cluster,
  link: Link,
  progress: readonly Progress[],
): Promise<Backlog> {
  const places = progress.map(({ place }) => place);
  const [starts, ends] = await Promise.all([
    listOffsets(cluster, link, places, EARLIEST),
    listOffsets(cluster, link, places, LATEST, READ_UNCOMMITTED),
  ]);
  const parts = progress.map(({ place, finished }) => {
    const start = starts.get(partitionName(place)) as number;
    const count = finished.countUnfinished(start, ends.get(partitionName(place)) as number);
    return { place, offset: Math.max(start, finished.first), count };
  });
  return {
    messages: parts.reduce((sum, { count }) => sum + count, 0),
    waiting: parts.filter(({ count }) => count > 0),
  };
}

export async function readOldest(
  cluster: Cluster,
  link: Link,
  progress: readonly Progress[],
): Promise<Oldest | undefined> {
  const { waiting } = await measureBacklog(cluster, link, progress);
  const firsts = await Promise.all(waiting.map(({ place, offset }) => peek(cluster, link, place, offset)));
  const [oldest] = firsts
    .filter((first) => first !== undefined)
    .sort((a, b) => a.publishTime() - b.publishTime());
  return oldest && { id: oldest.id(), key: oldest.key(), publishTime: oldest.publishTime() };
}

export function openTransaction(partition: string, offset: number): string {
  return (
    `A transaction that is still open hides the messages of ${show(partition)} from offset ${offset} on. ` +
    'They come when its producer ends it, or its transaction.timeout.ms has passed'
  );
}

/** The first message from `from` on. It may be one that an open transaction holds back. */
function peek(cluster: Cluster, link: Link, place: Placed, from: number): Promise<KafkaDelivery | undefined> {
  return cluster.retrying(link, async () => {
    const { url, epoch: leaderEpoch } = await cluster.leader(link, place);
    const cursor = new Cursor(place, new FinishedOffsets(from));
    return cluster.ask(link, url, async (leader) => {
      for (const isolation of [READ_COMMITTED, READ_UNCOMMITTED]) {
        for (let offset = -1; cursor.fetchAt > offset;) {
          offset = cursor.fetchAt;
          const want = { ...place, leaderEpoch, offset, maxBytes: PEEK_BYTES };
          const [fetched] = await fetch(leader, [want], 0, isolation);
          await cursor.add(accepted(fetched, `to read ${show(partitionName(place))}`));
          const [first] = cursor.take(1, 1);
          first?.detach();
          if (first) return first;
          if (cursor.fault) throw cursor.fault;
        }
      }
      return undefined;
    });
  });
}
