// - An accepted item is consumed exactly once, in its partition's order.
// - Only the drain starts `consumer` and `onIdle`, so neither runs inside a caller's `offer` or `put`.
// - Whatever may let the drain do more (a ready partition, a call's end, shutdown) triggers it.
import { DrainScheduler } from '../scheduling/drain-scheduler.js';
import { SerialExecutor } from '../scheduling/serial-executor.js';
import { requireThreads, WorkerPool } from '../scheduling/worker-pool.js';
import { Deque } from '../support/deque.js';
import { asyncDispose } from '../support/dispose.js';
import { MinHeap } from '../support/min-heap.js';
import { deferred, isThenable } from '../support/promises.js';
import { type BatchQueueOptions, type BatchQueueSettings, checkOptions } from './options.js';
import { Partition, partitionIndex, type WaitingPut } from './partition.js';

/** A snapshot of a BatchQueue's counters. */
export interface BatchQueueStats {
  /** Items that `offer` or `put` took. */
  accepted: number;
  /** Items that `offer` refused. */
  dropped: number;
  /** Items whose call has ended, by returning or by throwing. */
  consumed: number;
  /** Those of `consumed` whose call threw. */
  failed: number;
  /** Calls that have ended. */
  batches: number;
  /** Items in the buffers now. */
  queued: number;
  /** `put` calls that wait for room now. */
  waiting: number;
  /** Calls in flight now. */
  running: number;
  /** How many items each lane, or worker thread, has consumed. */
  lanes: number[];
}

interface Lane<T> {
  readonly consume: (batch: T[]) => unknown;
  readonly worker?: WorkerPool;
  consumed: number;
}

/** Bounded FIFO partitions, drained in batches on async lanes or on worker threads. */
export class BatchQueue<T> {
  readonly #settings: BatchQueueSettings<T>;
  readonly #partitions: Partition<T>[];
  readonly #lanes: Lane<T>[];
  readonly #ready = new Deque<Partition<T>>();
  /** The one that has done least goes first, which evens out skewed load. */
  readonly #freeLanes = new MinHeap<Lane<T>>((lane) => lane.consumed);
  readonly #waitingPuts = new Set<Promise<boolean>>();
  readonly #executor = new SerialExecutor((error) => this.#log('A BatchQueue failed to drain', error));
  readonly #scheduler = new DrainScheduler(this.#executor, () => this.#drain());
  readonly #drained = deferred();
  #phase: 'open' | 'awaiting-calls' | 'final-drain' = 'open';
  #shutdown: Promise<void> | undefined;
  #nextPartition = 0;
  #idleOwed = false;
  #inOnIdle = false;
  #accepted = 0;
  #dropped = 0;
  #consumed = 0;
  #failed = 0;
  #batches = 0;
  #queued = 0;
  #running = 0;

  /** Starts nothing: a timer or a thread comes only with an item. Throws INVALID_OPTION for a wrong option. */
  constructor(options: BatchQueueOptions<T>) {
    const settings = (this.#settings = checkOptions(options));
    const onReady = (partition: Partition<T>): void => {
      this.#ready.push(partition);
      this.#scheduler.trigger();
    };
    // Without keys any partition's room will do, so all puts wait in one line.
    const sharedLine = settings.partitionBy ? undefined : new Deque<WaitingPut<T>>();
    this.#partitions = Array.from(
      { length: settings.partitions },
      () => new Partition(settings, sharedLine ?? new Deque(), onReady),
    );
    const laneCount = Math.min(settings.threads.count, settings.partitions);
    this.#lanes = Array.from({ length: laneCount }, () => createLane(settings));
    for (const lane of this.#lanes) this.#freeLanes.push(lane);
  }

  /** Adds an item without waiting. False, and counted as dropped, if there is no room or after `shutdown()`. */
  offer(item: T): boolean {
    if (this.#phase === 'open') {
      const partition = this.#partitionFor(item);
      if (partition.hasRoom) return this.#accept(partition, item);
    }
    this.#dropped++;
    return false;
  }

  /** Adds an item, waiting for room in call order. Resolves true, or false if the queue shut down first. */
  async put(item: T): Promise<boolean> {
    if (this.#phase !== 'open') return false;
    const partition = this.#partitionFor(item);
    if (partition.hasRoom) return this.#accept(partition, item);
    const { promise, resolve } = deferred<boolean>();
    partition.line.push({ item, resolve });
    this.#waitingPuts.add(promise);
    const accepted = await promise;
    this.#waitingPuts.delete(promise);
    return accepted;
  }

  /**
   * Cuts the linger short, and resolves once every earlier item is consumed, those of waiting `put` calls too.
   * It never rejects: a failed batch goes to `onError`.
   */
  async flush(): Promise<void> {
    const flushBuffers = (): Promise<unknown> =>
      Promise.all(this.#partitions.flatMap((partition) => partition.flush() ?? []));
    if (this.#waitingPuts.size > 0) await Promise.all([flushBuffers(), ...this.#waitingPuts]);
    await flushBuffers();
  }

  /** The counters as they are now. */
  stats(): BatchQueueStats {
    return {
      accepted: this.#accepted,
      dropped: this.#dropped,
      consumed: this.#consumed,
      failed: this.#failed,
      batches: this.#batches,
      queued: this.#queued,
      waiting: this.#waitingPuts.size,
      running: this.#running,
      lanes: this.#lanes.map((lane) => lane.consumed),
    };
  }

  /**
   * Refuses new items, waits for the calls in flight, consumes what remains and ends the worker threads.
   * Every caller gets the same promise. A `consumer` or `onIdle` may call this but must not await it,
   * since it waits for them.
   */
  shutdown(): Promise<void> {
    return (this.#shutdown ??= this.#shutDownInOrder());
  }

  /** Shuts down, for `await using`. */
  [asyncDispose](): Promise<void> {
    return this.shutdown();
  }

  async #shutDownInOrder(): Promise<void> {
    this.#phase = 'awaiting-calls';
    for (const partition of this.#partitions) {
      for (const put of partition.line.take()) put.resolve(false);
      partition.endLinger();
    }
    const { shutdownTimeoutMs, logger } = this.#settings;
    const warning = setTimeout(() => {
      logger.warn(
        `A BatchQueue is still shutting down after ${shutdownTimeoutMs} ms, and goes on waiting ` +
          `(calls in flight: ${this.#running}, items queued: ${this.#queued})`,
      );
    }, shutdownTimeoutMs);
    this.#scheduler.trigger();
    await this.#drained.promise;
    clearTimeout(warning);
    await Promise.all(this.#lanes.flatMap((lane) => lane.worker?.terminate() ?? []));
  }

  #partitionFor(item: T): Partition<T> {
    const partitions = this.#partitions;
    const { partitionBy } = this.#settings;
    if (partitionBy) return partitions[partitionIndex(partitionBy(item), partitions.length)] as Partition<T>;
    // Round-robin passes over full partitions, so that one slow call refuses nothing while there is room.
    for (let untried = partitions.length - 1; ; untried--) {
      const partition = partitions[this.#nextPartition] as Partition<T>;
      if (++this.#nextPartition === partitions.length) this.#nextPartition = 0;
      if (untried === 0 || partition.hasRoom) return partition;
    }
  }

  #accept(partition: Partition<T>, item: T): true {
    this.#accepted++;
    this.#queued++;
    partition.add(item);
    return true;
  }

  #drain(): void {
    if (this.#inOnIdle) return;
    if (this.#phase === 'awaiting-calls' && this.#running === 0) this.#phase = 'final-drain';
    while (this.#phase !== 'awaiting-calls' && this.#ready.length > 0 && this.#freeLanes.length > 0) {
      if (!this.#executor.slice.allowsStep()) {
        this.#scheduler.trigger();
        return;
      }
      this.#dispatch(this.#ready.shift() as Partition<T>, this.#freeLanes.pop() as Lane<T>);
    }
    if (this.#running > 0 || this.#queued > 0) return;
    if (this.#idleOwed) this.#runOnIdle();
    else if (this.#phase === 'final-drain') this.#drained.resolve();
  }

  #dispatch(partition: Partition<T>, lane: Lane<T>): void {
    const batch = partition.take();
    // The consumer owns the array, and may change its length.
    const size = batch.length;
    this.#queued -= size;
    this.#running++;
    while (partition.hasRoom && partition.line.length > 0) {
      const put = partition.line.shift() as WaitingPut<T>;
      put.resolve(this.#accept(partition, put.item));
    }
    const fail = (error: unknown): void => {
      this.#failed += size;
      this.#report(error, batch);
    };
    const end = (): void => {
      this.#running--;
      this.#batches++;
      this.#consumed += size;
      this.#idleOwed = this.#settings.onIdle !== undefined;
      lane.consumed += size;
      this.#freeLanes.push(lane);
      this.#scheduler.trigger();
      partition.release();
    };
    const { consume } = lane;
    attempt(() => consume(batch), fail, end);
  }

  #runOnIdle(): void {
    this.#idleOwed = false;
    this.#inOnIdle = true;
    const fail = (error: unknown): void => this.#log("A BatchQueue's onIdle threw", error);
    attempt(this.#settings.onIdle as () => unknown, fail, () => {
      this.#inOnIdle = false;
      this.#scheduler.trigger();
    });
  }

  #report(error: unknown, batch: T[]): void {
    const { onError } = this.#settings;
    const logError = (): void => this.#log("A BatchQueue's consumer threw; the batch is not retried", error);
    const logBoth = (second: unknown): void => {
      logError();
      this.#log("A BatchQueue's onError threw", second);
    };
    if (onError) attempt(() => onError(error, batch), logBoth);
    else logError();
  }

  #log(message: string, error: unknown): void {
    this.#settings.logger.error(message, error);
  }
}

function createLane<T>({ consumer, threads: { loadTimeoutMs }, logger }: BatchQueueSettings<T>): Lane<T> {
  if (typeof consumer === 'function') return { consume: consumer, consumed: 0 };
  requireThreads();
  // A pool of one, so that a lane and its count stand for one thread.
  const worker = new WorkerPool({ module: consumer, size: 1, input: 'batch', loadTimeoutMs, logger });
  return { consume: (batch) => worker.run(batch), worker, consumed: 0 };
}

/** Like try, catch and finally around an await, but with no wait at all for work that is synchronous. */
function attempt(work: () => unknown, fail: (error: unknown) => void, end?: () => void): void {
  try {
    const result = work();
    if (isThenable(result)) {
      void Promise.resolve(result).then(end, (error: unknown) => {
        fail(error);
        end?.();
      });
      return;
    }
  } catch (error) {
    fail(error);
  }
  end?.();
}
