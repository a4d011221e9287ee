// One fetch. It never brings records from a later topic of the same name: that partition is refused instead.
import type { Connection } from '../connection.js';
import { accepted, numberOf } from '../errors.js';
import { partitionName } from '../names.js';
import type { AnswerOf, RequestOf } from '../wire/frames.js';
import { CONSUMER, Fetch, FetchById, NO_EPOCH, READ_COMMITTED } from '../wire/log-apis.js';
import { TopicId, topicIdRequest } from '../wire/topic-id.js';
import type { Placed } from '../wire/types.js';

const MAX_ANSWER_BYTES = 4 * 1024 * 1024;

export type Fetched = AnswerOf<typeof Fetch>['partitions'][number];

export interface Want extends Placed {
  /** Without one, any topic of that name will do. */
  readonly topicId?: string | undefined;
  readonly leaderEpoch: number;
  readonly offset: number;
  readonly maxBytes: number;
}

type Terms = Omit<RequestOf<typeof Fetch>, 'partitions'>;
type Identified = Want & { readonly topicId: string };

const isIdentified = (want: Want): want is Identified => want.topicId !== undefined;

/** The errors of single partitions are for the caller to read. */
export function fetch(
  connection: Connection,
  wants: readonly Want[],
  maxWaitMs: number,
  isolation = READ_COMMITTED,
): Promise<readonly Fetched[]> {
  const wantedBytes = wants.reduce((sum, { maxBytes }) => sum + maxBytes, 0);
  const terms: Terms = {
    replica: CONSUMER,
    maxWaitMs,
    minBytes: 1,
    maxBytes: Math.min(MAX_ANSWER_BYTES, wantedBytes),
    isolation,
    // These two stand for no fetch session.
    session: 0,
    sessionEpoch: -1,
    forgotten: [],
    rack: '',
  };
  return connection.serves(FetchById) && wants.every(isIdentified)
    ? fetchById(connection, wants, terms)
    : fetchByName(connection, wants, terms);
}

async function fetchById(
  connection: Connection,
  wants: readonly Identified[],
  terms: Terms,
): Promise<Fetched[]> {
  const names = new Map(wants.map(({ topicId, topic }) => [topicId, topic]));
  const partitions = wants.map((want) => ({
    ...want,
    topic: want.topicId,
    lastEpoch: NO_EPOCH,
    logStart: -1,
  }));
  const answer = await connection.request(FetchById, { ...terms, partitions }, terms.maxWaitMs);
  return accepted(answer, 'to fetch').partitions.map((fetched) => ({
    ...fetched,
    topic: names.get(fetched.topic) ?? '',
  }));
}

/** The broker looks the ids up after it has fetched. An id never returns, so one that is right then was right before. */
async function fetchByName(connection: Connection, wants: readonly Want[], terms: Terms): Promise<Fetched[]> {
  const identified = wants.filter(isIdentified);
  const topics = new Set(identified.map(({ topic }) => topic));
  const partitions = wants.map((want) => ({ ...want, logStart: -1 }));
  const [answer, ...found] = await Promise.all([
    connection.request(Fetch, { ...terms, partitions }, terms.maxWaitMs),
    ...Array.from(topics, (topic) => connection.request(TopicId, topicIdRequest(topic))),
  ]);
  const ids = new Set(found.map(({ id }) => id));
  const outdated = new Set(identified.filter(({ topicId }) => !ids.has(topicId)).map(partitionName));
  return accepted(answer, 'to fetch').partitions.map((fetched) =>
    fetched.error === 0 && outdated.has(partitionName(fetched))
      ? { ...fetched, error: numberOf('UNKNOWN_TOPIC_ID') }
      : fetched,
  );
}
