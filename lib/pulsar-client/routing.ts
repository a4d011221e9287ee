// Picks partitions as the add-on does, so that a key stays where it was.
import { boostHash, cppStringHash, murmur3Hash } from '../protocols/pulsar/hashing.js';
import type { MessageRouter, ProducerConfig } from './config.js';
import { type Given, translate } from './given.js';
import { type Draft, Message } from './message.js';
import { Fault } from './results.js';

/** Gives nothing where Millrace's own round robin will do. */
export type Router = (draft: Draft, partitions: number) => number | undefined;

const HASHES = { BoostHash: boostHash, Murmur3_32Hash: murmur3Hash, JavaStringHash: cppStringHash };

export function routerOf({
  messageRoutingMode,
  messageRouter,
  hashingScheme,
}: Given<ProducerConfig>): Router {
  if (messageRoutingMode === 'CustomPartition' && typeof messageRouter === 'function') {
    return (draft, partitions) => ask(messageRouter as MessageRouter, draft, partitions);
  }
  const hash = translate(hashingScheme, HASHES) ?? boostHash;
  let single: number | undefined;
  return ({ key }, partitions) => {
    if (key !== undefined) return hash(key) % partitions;
    if (messageRoutingMode === 'UseSinglePartition') single ??= Math.floor(Math.random() * partitions);
    return single;
  };
}

function ask(router: MessageRouter, draft: Draft, numPartitions: number): number {
  const partition = router(new Message(draft), { numPartitions }) | 0;
  if (partition >= 0 && partition < numPartitions) return partition;
  throw new Fault(
    'UnknownError',
    `messageRouter gave ${partition}, but the topic has ${numPartitions} partitions`,
  );
}
