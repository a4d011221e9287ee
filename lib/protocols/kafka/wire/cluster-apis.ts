// The requests that any broker answers. Each declaration is the layout, field by field.
// Kafka 2.8 to 4.4 all serve the versions here and in the files beside it, but for `FetchById`.
import { api } from './frames.js';
import { array, boolean, bytes, int8, int16, int32, int64, nullableArray, string, struct } from './types.js';

/** Allowed before signing in. */
export const ApiVersions = api({
  name: 'ApiVersions',
  key: 18,
  version: 2,
  request: struct({}),
  answer: struct({ error: int16, apis: array(struct({ key: int16, min: int16, max: int16 })) }),
});

export const SaslHandshake = api({
  name: 'SaslHandshake',
  key: 17,
  version: 1,
  request: struct({ mechanism: string }),
  answer: struct({ error: int16, mechanisms: array(string) }),
});

/** A `lifetimeMs` of 0 has no end. */
export const SaslAuthenticate = api({
  name: 'SaslAuthenticate',
  key: 36,
  version: 1,
  request: struct({ bytes }),
  answer: struct({ error: int16, message: string, bytes, lifetimeMs: int64 }),
});

/** Null `topics` stands for all. A partition with no leader has -1. */
export const Metadata = api({
  name: 'Metadata',
  key: 3,
  version: 8,
  request: struct({
    topics: nullableArray(string),
    allowAutoTopicCreation: boolean,
    includeClusterOperations: boolean,
    includeTopicOperations: boolean,
  }),
  answer: struct({
    throttleMs: int32,
    brokers: array(struct({ id: int32, host: string, port: int32, rack: string })),
    clusterId: string,
    controller: int32,
    topics: array(
      struct({
        error: int16,
        name: string,
        isInternal: boolean,
        partitions: array(
          struct({
            error: int16,
            partition: int32,
            leader: int32,
            leaderEpoch: int32,
            replicas: array(int32),
            inSync: array(int32),
            offline: array(int32),
          }),
        ),
        operations: int32,
      }),
    ),
  }),
});

/** -1 leaves `partitions` or `replicas` to the broker. */
export const CreateTopics = api({
  name: 'CreateTopics',
  key: 19,
  version: 4,
  request: struct({
    topics: array(
      struct({
        name: string,
        partitions: int32,
        replicas: int16,
        placements: array(struct({ partition: int32, brokers: array(int32) })),
        settings: array(struct({ name: string, value: string })),
      }),
    ),
    timeoutMs: int32,
    validateOnly: boolean,
  }),
  answer: struct({
    throttleMs: int32,
    topics: array(struct({ name: string, error: int16, message: string })),
  }),
});

/** `keyType` 0 is a group. */
export const FindCoordinator = api({
  name: 'FindCoordinator',
  key: 10,
  version: 2,
  request: struct({ key: string, keyType: int8 }),
  answer: struct({ throttleMs: int32, error: int16, message: string, id: int32, host: string, port: int32 }),
});
