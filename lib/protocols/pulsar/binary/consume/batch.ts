// Splits a batch, whose payload repeats `u32 size | SingleMessageMetadata | payloadSize bytes`.
import { AckSet } from '../wire/ack-set.js';
import { SingleMessageMetadata } from '../wire/metadata.js';
import { Reader } from '../wire/protobuf.js';
import { BinaryDelivery } from './delivery.js';
import type { Entry } from './entry.js';

const FIELD = SingleMessageMetadata.tags;
/** A size, and a record that holds `payloadSize` alone. */
const MIN_MESSAGE_BYTES = 6;

const reader = new Reader();

/**
 * Adds a delivery for each message from `firstIndex` on that is neither acked nor compacted away.
 * Throws a RangeError, having added some, unless the payload holds exactly `count` messages.
 */
export function splitBatch(entry: Entry, count: number, firstIndex: number, into: BinaryDelivery[]): AckSet {
  if (count < 1 || count * MIN_MESSAGE_BYTES > entry.size) throw new RangeError(`it has ${entry.size} bytes`);
  const ackSet = new AckSet(count, entry.ackWords).ackBefore(firstIndex);
  reader.over(entry.payload, entry.payloadStart, entry.payloadEnd);
  for (let index = 0; index < count; index++) {
    const payloadEnd = reader.enter(reader.uint32());
    const recordStart = reader.at;
    let size = -1;
    while (reader.hasMore) {
      const tag = reader.int();
      if (tag === FIELD.payloadSize) size = reader.int();
      else if (tag === FIELD.properties) reader.skipNested();
      else if (tag !== FIELD.compactedOut) reader.skip(tag);
      else if (reader.int() !== 0) ackSet.ack(index);
    }
    reader.leave(payloadEnd);
    const dataStart = reader.pass(size);
    if (ackSet.isUnacked(index)) into.push(new BinaryDelivery(entry, index, recordStart, dataStart, size));
  }
  if (reader.hasMore) throw new RangeError('more bytes follow them');
  return ackSet;
}
