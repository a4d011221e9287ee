// Message ids as text: MessageIdData in base64, with the fields that Pulsar's WebSocket API writes.
import { MessageIdData } from './wire/metadata.js';

/**
 * Leave out `partition` unless the topic is one, and `batchIndex` and `batchSize` unless the entry is a batch.
 * A chunked message has the place of its last chunk, with that of the first in `firstChunkMessageId`.
 */
export function formatId(id: MessageIdData): string {
  return MessageIdData.encode(id).toString('base64');
}
