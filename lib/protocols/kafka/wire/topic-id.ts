// Says which of the topics that have had a name this is.
import * as flexible from './flexible.js';
import { api, type RequestOf } from './frames.js';
import { boolean, int16, int32 } from './types.js';

/** Metadata for one topic. The answer is read only as far as that topic's id. */
export const TopicId = api({
  name: 'Metadata',
  key: 3,
  version: 10,
  request: flexible.request({
    topics: flexible.structs({ id: flexible.uuid, name: flexible.string }),
    allowAutoTopicCreation: boolean,
    includeClusterOperations: boolean,
    includeTopicOperations: boolean,
  }),
  answer: flexible.answer({
    throttleMs: int32,
    brokers: flexible.structs({ id: int32, host: flexible.string, port: int32, rack: flexible.string }),
    clusterId: flexible.string,
    controller: int32,
    topicCount: flexible.length,
    error: int16,
    name: flexible.string,
    id: flexible.uuid,
  }),
});

export function topicIdRequest(name: string): RequestOf<typeof TopicId> {
  return {
    topics: [{ id: flexible.NO_TOPIC_ID, name }],
    allowAutoTopicCreation: false,
    includeClusterOperations: false,
    includeTopicOperations: false,
  };
}
