// Counts the sends that await the broker, and refuses those over the bound.
// The add-on's default bound rests on a thread that sends while the program's loop goes on. Here nothing is
// confirmed until that loop ends, so the default holds only while there is no connection.
import type { ProducerConfig } from './config.js';
import { type Given, wholeOf } from './given.js';
import { holdProcess, releaseProcess } from './process-hold.js';
import { Fault } from './results.js';

const DEFAULT_PER_PARTITION = 1000;

interface Destination {
  readonly partitions: number;
  readonly isConnected: boolean;
}

export class PendingSends {
  readonly #blocks: boolean;
  readonly #perPartition: number | undefined;
  readonly #acrossPartitions: number;
  /** Sends that may go to any partition are counted together, under `undefined`. */
  readonly #counts = new Map<number | undefined, number>();

  constructor(config: Given<ProducerConfig>) {
    this.#blocks = config.blockIfQueueFull === true;
    this.#perPartition = wholeOf(config.maxPendingMessages, 1);
    this.#acrossPartitions = wholeOf(config.maxPendingMessagesAcrossPartitions, 1) ?? Infinity;
  }

  /** Unless it throws, the send keeps the process alive until `remove`. */
  add(partition: number | undefined, destination: Destination): void {
    const count = this.#counts.get(partition) ?? 0;
    if (!this.#blocks && count >= this.#bound(partition, destination)) {
      throw new Fault(
        'ProducerQueueIsFull',
        'Too many sends await the broker. Await some, or set blockIfQueueFull',
      );
    }
    this.#counts.set(partition, count + 1);
    holdProcess();
  }

  remove(partition: number | undefined): void {
    this.#counts.set(partition, (this.#counts.get(partition) ?? 1) - 1);
    releaseProcess();
  }

  #bound(partition: number | undefined, { partitions, isConnected }: Destination): number {
    const own = this.#perPartition ?? (isConnected ? Infinity : DEFAULT_PER_PARTITION);
    if (partitions === 0) return own;
    const share = Math.min(own, Math.max(1, Math.floor(this.#acrossPartitions / partitions)));
    return partition === undefined ? share * partitions : share;
  }
}
