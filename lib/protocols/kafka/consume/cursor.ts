// One pass through a partition: what has been fetched, what has been handed out, and what has finished.
// - `finished.first` never passes a message that was handed out and not acked, or that is yet to be handed out.
// - Every offset below `next` was either handed out, or added to `finished` because it holds nothing to hand out.
// - A seek or a truncation makes a new cursor, so that a late answer or ack cannot touch the new pass.
import { Buffer } from 'node:buffer';
import { Deque } from '../../../support/deque.js';
import { type MillraceError, toMillraceError } from '../../../support/errors.js';
import { readBatch, type RecordBatch } from '../records/batch.js';
import { compressions } from '../records/compression.js';
import type { RecordCursor } from '../records/record.js';
import { NO_EPOCH } from '../wire/log-apis.js';
import type { Placed } from '../wire/types.js';
import { KafkaDelivery } from './delivery.js';
import type { Fetched } from './fetch.js';
import type { FinishedOffsets } from './finished.js';

interface Waiting {
  readonly batch: RecordBatch;
  readonly size: number;
  /** A fetch from inside a batch brings all of it, even records that the log has since dropped. */
  readonly wantedFrom: number;
}

export class Cursor {
  readonly finished: FinishedOffsets;
  /** The first offset that has not been handed out or passed over. */
  next: number;
  /** The first offset that has not been fetched. */
  fetchAt: number;
  /** The newest leader epoch of any batch that this pass, or the commit that it began from, knows. */
  epoch: number;
  /** The size of the fetched batches that are not yet begun. */
  waitingBytes = 0;
  /** Why the batch at `fetchAt` could not be read. */
  fault: MillraceError | undefined;
  readonly #place: Placed;
  readonly #batches = new Deque<Waiting>();
  #records: RecordCursor | undefined;
  #wantedFrom = 0;

  constructor(place: Placed, finished: FinishedOffsets, epoch = NO_EPOCH) {
    this.#place = place;
    this.finished = finished;
    this.next = this.fetchAt = finished.first;
    this.epoch = epoch;
  }

  /**
   * Takes in the answer to a fetch from `fetchAt`, up to any batch that cannot be read. Markers and aborted batches are
   * left out. Gives what must be awaited before `take`, if a compression has yet to load.
   */
  add({ records, aborted }: Pick<Fetched, 'records' | 'aborted'>): Promise<unknown> | undefined {
    const toCome = aborted.toSorted((a, b) => b.firstOffset - a.firstOffset);
    const aborting = new Set<number>();
    const loading = new Set<Promise<unknown>>();
    const bytes = ownCopyIfSmall(records);
    this.fault = undefined;
    try {
      let at = 0;
      for (let batch; (batch = readBatch(bytes, at)); at = batch.end) {
        while ((toCome.at(-1)?.firstOffset ?? Infinity) < batch.nextOffset)
          aborting.add(toCome.pop()?.producerId as number);
        if (batch.marker() === 'abort') aborting.delete(batch.producerId);
        if (batch.nextOffset <= this.fetchAt) continue;
        const wantedFrom = this.fetchAt;
        this.fetchAt = batch.nextOffset;
        this.epoch = Math.max(this.epoch, batch.leaderEpoch);
        if (batch.isControl || (batch.isTransactional && aborting.has(batch.producerId))) continue;
        const { compression } = batch;
        if (compression && !compressions.loaded(compression)) loading.add(compressions.load(compression));
        this.#batches.push({ batch, size: batch.end - at, wantedFrom });
        this.waitingBytes += batch.end - at;
      }
      // A broker sends a first batch whole or not at all, and no checksum covers the length.
      if (at === 0 && bytes.length > 0) throw new RangeError('its length is wrong');
    } catch (error) {
      this.#stopAt(this.fetchAt, error);
    }
    return loading.size > 0 ? Promise.all(loading) : undefined;
  }

  /** Hands out messages while both amounts are above zero. */
  take(messages: number, bytes: number): KafkaDelivery[] {
    const { finished } = this;
    const taken: KafkaDelivery[] = [];
    for (let record; taken.length < messages && bytes > 0 && (record = this.#nextRecord());) {
      const { offset } = record;
      if (offset < this.#wantedFrom) continue;
      finished.add(this.next, offset);
      this.next = offset + 1;
      if (finished.has(offset)) continue;
      const delivery = new KafkaDelivery(record, this.#place);
      bytes -= delivery.size;
      taken.push(delivery);
    }
    if (this.#batches.length === 0 && !this.#records?.left) {
      this.#records = undefined;
      finished.add(this.next, this.fetchAt);
      this.next = this.fetchAt;
    }
    return taken;
  }

  /** Adds acks in runs, since most come in order. */
  finish(acks: readonly KafkaDelivery[]): void {
    let from = 0;
    let to = 0;
    for (const ack of acks) {
      if (ack.offset() !== to) {
        this.finished.add(from, to);
        from = ack.offset();
      }
      to = ack.offset() + 1;
    }
    this.finished.add(from, to);
  }

  #nextRecord(): RecordCursor | undefined {
    while (!this.#records?.next()) {
      const waiting = this.#batches.shift();
      if (!waiting) return undefined;
      this.waitingBytes -= waiting.size;
      this.#wantedFrom = waiting.wantedFrom;
      try {
        this.#records = waiting.batch.records();
      } catch (error) {
        this.#stopAt(Math.max(waiting.wantedFrom, waiting.batch.baseOffset), error);
        this.waitingBytes = 0;
        this.#batches.take();
      }
    }
    return this.#records;
  }

  #stopAt(offset: number, error: unknown): void {
    this.fetchAt = offset;
    this.fault = toMillraceError(error, 'DECODE_FAILED', `The batch at offset ${offset} cannot be read`);
  }
}

/** So that one partition's few records do not keep a large answer alive. */
function ownCopyIfSmall(records: Buffer): Buffer {
  return records.length < records.buffer.byteLength / 2 ? Buffer.from(records) : records;
}
