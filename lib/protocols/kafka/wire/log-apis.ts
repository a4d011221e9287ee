// The requests that read a partition, which only its leader answers. Each declaration is the layout.
// A leader refuses a `leaderEpoch` that is not its own, so no election goes unnoticed.
import * as flexible from './flexible.js';
import { api } from './frames.js';
import { array, byPartition, bytes, int8, int16, int32, int64, string, struct } from './types.js';

/** The `replica` of one who is no broker. */
export const CONSUMER = -1;
export const NO_EPOCH = -1;

// The values of `isolation`.
export const READ_UNCOMMITTED = 0;
export const READ_COMMITTED = 1;

// The values of ListOffsets' `time` that stand for the log's two ends.
export const LATEST = -1;
export const EARLIEST = -2;

const FETCH_TERMS = {
  replica: int32,
  maxWaitMs: int32,
  minBytes: int32,
  maxBytes: int32,
  isolation: int8,
  session: int32,
  sessionEpoch: int32,
};
const FETCH_OUTCOME = { throttleMs: int32, error: int16, session: int32 };
const PARTITION_OUTCOME = { error: int16, highWatermark: int64, lastStable: int64, logStart: int64 };
const TRANSACTION = { producerId: int64, firstOffset: int64 };
const BY_ID = { keepsOrder: true, name: flexible.uuid, list: flexible.structs };

/** `records` may end in part of a batch, and include those of the `aborted` transactions. */
export const Fetch = api({
  name: 'Fetch',
  key: 1,
  version: 11,
  request: struct({
    ...FETCH_TERMS,
    partitions: byPartition(
      { leaderEpoch: int32, offset: int64, logStart: int64, maxBytes: int32 },
      { keepsOrder: true },
    ),
    forgotten: byPartition({}),
    rack: string,
  }),
  answer: struct({
    ...FETCH_OUTCOME,
    partitions: byPartition({
      ...PARTITION_OUTCOME,
      aborted: array(struct(TRANSACTION)),
      preferredReplica: int32,
      records: bytes,
    }),
  }),
});

/** The same from Kafka 3.1 on, where each `topic` is an id. */
export const FetchById = api({
  ...Fetch,
  version: 13,
  request: flexible.request({
    ...FETCH_TERMS,
    partitions: byPartition(
      { leaderEpoch: int32, offset: int64, lastEpoch: int32, logStart: int64, maxBytes: int32 },
      BY_ID,
    ),
    forgotten: byPartition({}, BY_ID),
    rack: flexible.string,
  }),
  answer: flexible.answer({
    ...FETCH_OUTCOME,
    partitions: byPartition(
      {
        ...PARTITION_OUTCOME,
        aborted: flexible.structs(TRANSACTION),
        preferredReplica: int32,
        records: flexible.bytes,
      },
      BY_ID,
    ),
  }),
});

/** Gives the first offset whose record has `time` or a later one, or -1. */
export const ListOffsets = api({
  name: 'ListOffsets',
  key: 2,
  version: 5,
  request: struct({
    replica: int32,
    isolation: int8,
    partitions: byPartition({ leaderEpoch: int32, time: int64 }),
  }),
  answer: struct({
    throttleMs: int32,
    partitions: byPartition({ error: int16, time: int64, offset: int64, leaderEpoch: int32 }),
  }),
});

/** Gives where `epoch` ends in the leader's log, or -1. It has the error first, so `byPartition` does not fit. */
export const OffsetForLeaderEpoch = api({
  name: 'OffsetForLeaderEpoch',
  key: 23,
  version: 3,
  request: struct({ replica: int32, partitions: byPartition({ leaderEpoch: int32, epoch: int32 }) }),
  answer: struct({
    throttleMs: int32,
    topics: array(
      struct({
        topic: string,
        partitions: array(struct({ error: int16, partition: int32, epoch: int32, endOffset: int64 })),
      }),
    ),
  }),
});
