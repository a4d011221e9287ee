// Joins the chunks of large messages. Producers interleave them, and a resend repeats them.
// - Every chunk that comes in leaves with exactly one entry, whose ack clears it: the joined message, or one that
//   has a defect and holds what did arrive. Only a repeat of a message that was joined already is discarded.
// - Memory follows the bytes that have arrived, never a size that a chunk claims.
import { Buffer } from 'node:buffer';
import { MillraceError } from '../../../../support/errors.js';
import { limitExceeded } from '../../../../support/limits.js';
import { show } from '../../../../support/options.js';
import { comparePlaces, type Place, placeOf } from '../ids.js';
import { MAX_PAYLOAD_BYTES } from '../payload/compression.js';
import type { Entry } from './entry.js';

export const SWEEP_MS = 5000;
const SWEEPS_TO_WARN = 2;
const SWEEPS_TO_GIVE_UP = 12;
const MAX_INCOMPLETE = 100;
const MAX_CHUNKS = 100_000;
/** So that a small receiver queue does not cost a message that only waits its turn. */
const MIN_ROOM_BYTES = 32 * 1024 * 1024;

export interface ChunkOutcomes {
  /** A joined message, or an incomplete one with its defect. */
  finished(entry: Entry): void;
  repeated(chunk: Entry): void;
  warn(error: MillraceError): void;
}

interface Incomplete {
  readonly uuid: string;
  readonly parts: Map<number, Entry>;
  /** Chunks that a resend replaced. */
  readonly superseded: Place[];
  count: number;
  bytes: number;
  idleSweeps: number;
}

export class Chunks {
  readonly #roomBytes: number;
  /** The one that grew last comes last. */
  readonly #incomplete = new Map<string, Incomplete>();
  /** Where the latest joined messages ended. */
  readonly #joined = new Map<string, Place>();
  #bytes = 0;

  constructor(receiverQueueBytes: number) {
    this.#roomBytes = Math.max(receiverQueueBytes, MIN_ROOM_BYTES);
  }

  get bytes(): number {
    return this.#bytes;
  }

  get isWaiting(): boolean {
    return this.#incomplete.size > 0;
  }

  /** Throws for a chunk that no message can have. */
  add(chunk: Entry, outcomes: ChunkOutcomes): void {
    const {
      uuid = '',
      chunkId = 0,
      numChunksFromMsg: count = 0,
      totalChunkMsgSize: total = 0,
    } = chunk.metadata();
    if (total > MAX_PAYLOAD_BYTES) throw limitExceeded("A chunked message's size", total, MAX_PAYLOAD_BYTES);
    if (count > MAX_CHUNKS) throw limitExceeded("The number of a message's chunks", count, MAX_CHUNKS);
    if (chunkId < 0 || chunkId >= count) throw new RangeError(`it is chunk ${chunkId} of ${count}`);

    const known = this.#incomplete.get(uuid);
    if (chunkId === 0) this.#joined.delete(uuid);
    const joinedAt = this.#joined.get(uuid);
    if (!known && joinedAt && comparePlaces(chunk, joinedAt) > 0) {
      outcomes.repeated(chunk);
      return;
    }

    const message = known ?? {
      uuid,
      parts: new Map<number, Entry>(),
      superseded: [],
      count,
      bytes: 0,
      idleSweeps: 0,
    };
    this.#remove(message);
    message.count = count;
    message.idleSweeps = 0;
    place(message, chunkId, chunk);
    if (message.bytes > total || (message.parts.size >= count && message.bytes !== total)) {
      outcomes.finished(unfinished(message, `its chunks hold ${message.bytes} bytes, not ${total}`));
    } else if (message.parts.size >= count) {
      this.#remember(uuid, chunk);
      outcomes.finished(join(message));
    } else {
      this.#makeRoom(outcomes);
      this.#incomplete.set(uuid, message);
      this.#bytes += message.bytes;
    }
  }

  /** Call every SWEEP_MS in which the broker was free to send the missing chunks. */
  sweep(outcomes: ChunkOutcomes): void {
    const seconds = (SWEEPS_TO_GIVE_UP * SWEEP_MS) / 1000;
    for (const message of this.#incomplete.values()) {
      if (++message.idleSweeps === SWEEPS_TO_WARN) {
        outcomes.warn(incomplete(message, `it is given up ${seconds} seconds after the last chunk came`));
      } else if (message.idleSweeps > SWEEPS_TO_GIVE_UP) {
        this.#remove(message);
        outcomes.finished(unfinished(message, `no other came for ${seconds} seconds`));
      }
    }
  }

  /** For when the broker will send them again, or has moved past them. */
  clear(): void {
    this.#incomplete.clear();
    this.#joined.clear();
    this.#bytes = 0;
  }

  #makeRoom(outcomes: ChunkOutcomes): void {
    for (const oldest of this.#incomplete.values()) {
      if (this.#incomplete.size < MAX_INCOMPLETE && this.#bytes <= this.#roomBytes) return;
      this.#remove(oldest);
      const limit = `${MAX_INCOMPLETE} messages or ${this.#roomBytes} bytes (see receiverQueueBytes)`;
      outcomes.finished(unfinished(oldest, `more than ${limit} were waiting for chunks`));
    }
  }

  #remove(message: Incomplete): void {
    if (this.#incomplete.delete(message.uuid)) this.#bytes -= message.bytes;
  }

  #remember(uuid: string, last: Place): void {
    this.#joined.set(uuid, placeOf(last));
    if (this.#joined.size > MAX_INCOMPLETE) this.#joined.delete(this.#joined.keys().next().value as string);
  }
}

/** A first chunk starts the message over, so it replaces all that were stored before it. */
function place(message: Incomplete, index: number, chunk: Entry): void {
  const candidates = index === 0 ? [...message.parts.keys()] : [index];
  for (const at of candidates) {
    const old = message.parts.get(at);
    if (!old || (at !== index && comparePlaces(old, chunk) > 0)) continue;
    message.parts.delete(at);
    message.bytes -= old.size;
    if (comparePlaces(old, chunk) !== 0) message.superseded.push(placeOf(old));
  }
  message.parts.set(index, chunk);
  message.bytes += chunk.size;
}

/** The last chunk becomes the message, since each has all its metadata. */
function join({ parts, superseded }: Incomplete): Entry {
  const inOrder = [...parts].sort(([a], [b]) => a - b).map(([, chunk]) => chunk);
  const last = inOrder.at(-1) as Entry;
  last.replaceData(Buffer.concat(inOrder.map((chunk) => chunk.data())));
  last.chunks = inOrder.map(placeOf).concat(superseded);
  return last;
}

function unfinished(message: Incomplete, why: string): Entry {
  const entry = join(message);
  entry.defect = incomplete(message, why);
  return entry;
}

function incomplete({ uuid, parts, count }: Incomplete, why: string): MillraceError {
  return new MillraceError(
    'DECODE_FAILED',
    `The chunked message ${show(uuid)} is incomplete, with ${parts.size} of ${count} chunks: ${why}`,
  );
}
