import { Buffer } from 'node:buffer';
import type { Message as CoreMessage } from '../consumer/message.js';
import { formatId } from '../protocols/pulsar/binary/ids.js';
import { MessageIdData } from '../protocols/pulsar/binary/wire/metadata.js';
import type { SeekTarget } from '../seam/consuming.js';
import { wrapError } from '../support/errors.js';
import { invalid } from '../support/options.js';

/** Ledger and entry -1, and 2^63 - 1. */
const EARLIEST = 'CP///////////wEQ////////////AQ==';
const LATEST = 'CP//////////fxD//////////38=';

/**
 * An id in Millrace's form, which is the bytes in base64, or the message that has it.
 * @internal
 */
export type IdSource = string | CoreMessage;

/** Where a message is in its topic. Its bytes and its text are the same as pulsar-client's. */
export class MessageId {
  readonly #source: IdSource;

  /** @internal */
  constructor(source: IdSource = EARLIEST) {
    this.#source = source;
  }

  /** Before every message. */
  static earliest(): MessageId {
    return new MessageId(EARLIEST);
  }

  /** After every message that there is now. */
  static latest(): MessageId {
    return new MessageId(LATEST);
  }

  /** Reads what `serialize` gave, in this or any other Pulsar client. */
  static deserialize(data: Buffer): MessageId {
    if (!ArrayBuffer.isView(data)) throw invalid('The argument of deserialize()', 'a Buffer', data);
    const id = Buffer.from(data.buffer, data.byteOffset, data.byteLength).toString('base64');
    try {
      decode(id);
    } catch (error) {
      throw wrapError(
        'INVALID_OPTION',
        'The argument of deserialize() is not a serialized message id',
        error,
      );
    }
    return new MessageId(id);
  }

  /**
   * Throws unless `id` is a MessageId.
   * @internal
   */
  static sourceOf(id: unknown, name: string): IdSource {
    if (id instanceof MessageId) return id.#source;
    throw invalid(name, 'a MessageId', id);
  }

  /** Bytes to keep, for `deserialize`. */
  serialize(): Buffer {
    return Buffer.from(idOf(this.#source), 'base64');
  }

  /** `(ledger,entry,partition,batchIndex)`. A chunked message has two of these, for its first and last chunk. */
  toString(): string {
    const last = decode(idOf(this.#source));
    return last.firstChunkMessageId ? `${print(last.firstChunkMessageId)};${print(last)}` : print(last);
  }
}

function decode(id: string): MessageIdData {
  return MessageIdData.decode(Buffer.from(id, 'base64'));
}

/** Only `latest` has numbers that a double cannot hold. */
function isLatest(position: number): boolean {
  return position > Number.MAX_SAFE_INTEGER;
}

function print({ ledgerId, entryId, partition = -1, batchIndex = -1 }: MessageIdData): string {
  const exact = (position: number): number | bigint => (isLatest(position) ? 2n ** 63n - 1n : position);
  return `(${[exact(ledgerId), exact(entryId), partition, batchIndex].join()})`;
}

/** @internal */
export function idOf(source: IdSource): string {
  return typeof source === 'string' ? source : source.id;
}

/** @internal */
export function topicOfId(source: IdSource): string | undefined {
  return typeof source === 'string' ? undefined : source.topic;
}

/**
 * Whether `id` is `last`, or comes before it in the same partition.
 * @internal
 */
export function isAtOrBefore(id: string, last: string): boolean {
  const [a, b] = [decode(id), decode(last)];
  const order =
    a.ledgerId - b.ledgerId || a.entryId - b.entryId || (a.batchIndex ?? -1) - (b.batchIndex ?? -1);
  return order <= 0 && (a.partition ?? -1) === (b.partition ?? -1);
}

/**
 * pulsar-client goes on after an id, where Millrace starts at it.
 * @internal
 */
export function positionAfter(id: string): SeekTarget {
  const { ledgerId, entryId, partition, batchIndex = -1, batchSize = Infinity } = decode(id);
  if (ledgerId < 0) return 'Earliest';
  if (isLatest(ledgerId)) return 'Latest';
  const next =
    batchIndex >= 0 && batchIndex + 1 < batchSize
      ? { entryId, batchIndex: batchIndex + 1, batchSize: Number.isFinite(batchSize) ? batchSize : undefined }
      : { entryId: entryId + 1 };
  return { messageId: formatId({ ledgerId, partition, ...next }) };
}
