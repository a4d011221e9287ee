// The MESSAGE command, read by hand and in place, since every entry passes through here.
import { Buffer } from 'node:buffer';
import { COMMANDS } from './commands.js';
import { MessageIdData } from './metadata.js';
import type { Reader } from './protobuf.js';

const FIELD = COMMANDS.message.body.tags;
const ID = MessageIdData.tags;

/** There is only one, which the next frame overwrites. */
export interface MessageFrame {
  consumerId: number;
  ledgerId: number;
  entryId: number;
  redeliveryCount: number;
  /** Missing if no message of the entry is acked. Words that are left off its end are zero. */
  ackSet: bigint[] | undefined;
  /** Where the entry lies. Nothing overwrites these bytes. */
  bytes: Buffer;
  start: number;
  end: number;
}

const frame: MessageFrame = {
  consumerId: 0,
  ledgerId: 0,
  entryId: 0,
  redeliveryCount: 0,
  ackSet: undefined,
  bytes: Buffer.alloc(0),
  start: 0,
  end: 0,
};

/** Reads on from `enterCommand`. The entry lies from `start` to `end`. */
export function readMessage(reader: Reader, start: number, end: number): MessageFrame {
  let fieldsFound = 0;
  frame.redeliveryCount = 0;
  frame.ackSet = undefined;
  while (reader.hasMore) {
    const tag = reader.int();
    if (tag === FIELD.consumerId) {
      frame.consumerId = reader.int();
      fieldsFound |= 1;
    } else if (tag === FIELD.messageId) fieldsFound |= readId(reader);
    else if (tag === FIELD.redeliveryCount) frame.redeliveryCount = reader.int();
    else if (tag === FIELD.ackSet) (frame.ackSet ??= []).push(reader.long());
    else reader.skip(tag);
  }
  if (fieldsFound !== 7) throw new RangeError('a message lacks its consumer or its id');
  frame.bytes = reader.bytes;
  frame.start = start;
  frame.end = end;
  return frame;
}

function readId(reader: Reader): number {
  const outerEnd = reader.enter(reader.int());
  let fieldsFound = 0;
  while (reader.hasMore) {
    const tag = reader.int();
    if (tag === ID.ledgerId) {
      frame.ledgerId = reader.int();
      fieldsFound |= 2;
    } else if (tag === ID.entryId) {
      frame.entryId = reader.int();
      fieldsFound |= 4;
    } else reader.skip(tag);
  }
  reader.leave(outerEnd);
  return fieldsFound;
}
