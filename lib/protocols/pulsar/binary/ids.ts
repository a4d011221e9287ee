// Message ids as text: MessageIdData in base64, with the fields that Pulsar's WebSocket API writes.
import { Buffer } from 'node:buffer';
import { MESSAGE_ID } from '../message-id.js';
import { MessageIdData } from './wire/metadata.js';

/** Where an entry lies in its partition. */
export interface Place {
  readonly ledgerId: number;
  readonly entryId: number;
}

export function comparePlaces(a: Place, b: Place): number {
  return a.ledgerId - b.ledgerId || a.entryId - b.entryId;
}

/** Keeps nothing else of an entry alive. */
export function placeOf({ ledgerId, entryId }: Place): Place {
  return { ledgerId, entryId };
}

/**
 * Leave out `partition` unless the topic is one, and `batchIndex` and `batchSize` unless the entry is a batch.
 * A chunked message has the place of its last chunk, with that of the first in `firstChunkMessageId`.
 */
export function formatId(id: MessageIdData): string {
  return MessageIdData.encode(id).toString('base64');
}

/** Undefined if this is no id of Pulsar's. */
export function parseId(text: string): MessageIdData | undefined {
  try {
    return MESSAGE_ID.test(text) ? MessageIdData.decode(Buffer.from(text, 'base64')) : undefined;
  } catch {
    return undefined;
  }
}
