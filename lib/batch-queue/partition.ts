// One FIFO buffer, kept as the batches that it will hand out, so that an item is never copied.
// - Only the newest batch is open to more items. While it has any, it either lingers or is due.
// - A full buffer holds a full batch, so nothing that waits for room waits for a timer.
// - From `onReady` until `release` the partition is claimed, and is not announced again: it is never in two calls.
import { platform } from '#platform';
import { Deque } from '../support/deque.js';
import { invalid } from '../support/options.js';
import type { Timer } from '../support/promises.js';

export interface WaitingPut<T> {
  readonly item: T;
  readonly resolve: (accepted: boolean) => void;
}

interface Limits {
  readonly bufferSize: number;
  readonly maxBatchSize: number;
  readonly lingerMs: number;
}

export class Partition<T> {
  /** The puts that get this partition's next room. Empty unless it is full. */
  readonly line: Deque<WaitingPut<T>>;
  readonly #bufferSize: number;
  readonly #batchSize: number;
  readonly #lingerMs: number;
  readonly #onReady: (partition: Partition<T>) => void;
  readonly #fullBatches = new Deque<T[]>();
  readonly #flushes = new Deque<{ readonly upTo: number; readonly resolve: () => void }>();
  #openBatch: T[] = [];
  #due = false;
  #claimed = false;
  #timer: Timer | undefined;
  #awaitingTurn = false;
  #added = 0;
  #taken = 0;
  #consumed = 0;

  constructor(limits: Limits, line: Deque<WaitingPut<T>>, onReady: (partition: Partition<T>) => void) {
    this.line = line;
    this.#bufferSize = limits.bufferSize;
    this.#batchSize = Math.min(limits.maxBatchSize, limits.bufferSize);
    this.#lingerMs = limits.lingerMs;
    this.#onReady = onReady;
  }

  get hasRoom(): boolean {
    return this.#added - this.#taken < this.#bufferSize;
  }

  add(item: T): void {
    this.#added++;
    const batch = this.#openBatch;
    // V8 calls `push` out of line once it has seen an empty array take its first object.
    batch[batch.length] = item;
    const { length } = batch;
    if (length === this.#batchSize) {
      this.#fullBatches.push(this.#closeBatch());
      this.#announce();
    } else if (length === 1) {
      this.#linger();
    }
  }

  /** Removes the oldest batch. Call once after each `onReady`. */
  take(): T[] {
    const batch = this.#fullBatches.shift() ?? this.#closeBatch();
    this.#taken += batch.length;
    return batch;
  }

  /** The call that had the batch has ended. */
  release(): void {
    this.#consumed = this.#taken;
    this.#claimed = false;
    while ((this.#flushes.peek()?.upTo ?? Infinity) <= this.#consumed) this.#flushes.shift()?.resolve();
    this.#announce();
  }

  /** Resolves once every item added so far is consumed. Gives nothing if that is so already. */
  flush(): Promise<void> | undefined {
    if (this.#consumed === this.#added) return undefined;
    this.endLinger();
    return new Promise((resolve) => this.#flushes.push({ upTo: this.#added, resolve }));
  }

  readonly endLinger = (): void => {
    this.#cancelTimer();
    this.#due = this.#openBatch.length > 0;
    this.#announce();
  };

  #linger(): void {
    if (this.#lingerMs > 0) {
      this.#timer = setTimeout(this.endLinger, this.#lingerMs);
    } else if (!this.#awaitingTurn) {
      // Not a microtask: code that awaits between items would get batches of one.
      this.#awaitingTurn = true;
      platform.nextTurn(this.#endTurn);
    }
  }

  readonly #endTurn = (): void => {
    this.#awaitingTurn = false;
    this.endLinger();
  };

  #cancelTimer(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
  }

  #closeBatch(): T[] {
    const batch = this.#openBatch;
    this.#openBatch = [];
    this.#due = false;
    this.#cancelTimer();
    return batch;
  }

  #announce(): void {
    if (this.#claimed || !(this.#due || this.#fullBatches.length > 0)) return;
    this.#claimed = true;
    this.#onReady(this);
  }
}

/** The partition for a key: a whole number by its remainder, anything else by its FNV-1a hash. */
export function partitionIndex(key: unknown, partitions: number): number {
  if (Number.isInteger(key)) return Math.abs(key as number) % partitions;
  if (typeof key !== 'string' && typeof key !== 'number') {
    throw invalid('The result of partitionBy', 'a string or a number', key);
  }
  const text = String(key);
  let hash = 0x811c9dc5;
  for (let at = 0; at < text.length; at++) hash = Math.imul(hash ^ text.charCodeAt(at), 0x01000193);
  // The low bits alone depend only on the low bits of each character.
  return ((hash ^ (hash >>> 16)) >>> 0) % partitions;
}
