import type { Delivery } from '../../../seam/consuming.js';
import type { Part, Redriving } from '../../../seam/redriving.js';
import { parseAnyTopic } from '../names.js';
import type { Cluster } from './cluster.js';
import { BinaryDelivery } from './consume/delivery.js';
import { Session } from './consume/session.js';
import { REMAINS, UNREAD_ENTRY } from './payload/unread.js';

export function redriving(cluster: Cluster): Redriving {
  return {
    requireTopic: (link, topic) => cluster.partitionCount(link, parseAnyTopic(topic), false),
    backlogOf: (session) => (session instanceof Session ? session.backlogEntries() : session.backlog()),
    weightOf: (delivery) => (delivery instanceof BinaryDelivery ? (delivery.entry.chunks?.length ?? 1) : 1),
    partOf,
    isRemains: (delivery) => delivery.properties()[UNREAD_ENTRY] === REMAINS,
  };
}

/** Each chunk is encrypted by itself, so without the key they stay apart. */
export function partOf(delivery: Delivery): Part | undefined {
  const chunk = delivery instanceof BinaryDelivery ? delivery.original().undecrypted?.chunk : undefined;
  return chunk && { of: chunk.uuid, index: chunk.index, count: chunk.count };
}
