import { checkRunnable, ThreadPolicy, threadPolicy } from '../scheduling/thread-policy.js';
import { type Logger, logger } from '../support/logger.js';
import { callback, fields, integer, milliseconds, optional, orInfinity } from '../support/options.js';

/** What `new BatchQueue()` takes. */
export interface BatchQueueOptions<T> {
  /**
   * Takes each batch, and owns the array; a promise that it returns is awaited. For worker threads, the URL of
   * a module whose default export does so. It may call `flush()` and `shutdown()` but must not await them,
   * since they wait for it.
   */
  consumer: ((batch: T[]) => unknown) | URL;
  /** Where calls run, and how many at once. A number `n` means `ThreadPolicy.ioBound(n)`. Default 1. */
  threads?: ThreadPolicy | number;
  /** How many FIFO buffers there are. Each is in one call at a time. Default: the thread count. */
  partitions?: number;
  /** Items with the same key share a partition, and so keep their order. Default: round-robin. */
  partitionBy?: (item: T) => string | number;
  /** How many items a partition holds, not counting those in a call. Default 10,000; may be `Infinity`. */
  bufferSize?: number;
  /** The most items in a batch. Default 1000. */
  maxBatchSize?: number;
  /** How long a batch that is not full waits for more items. Default 0: for this turn of the event loop. */
  lingerMs?: number;
  /** Called once each time the queue runs empty. It is awaited, and never overlaps a `consumer` call. */
  onIdle?: () => unknown;
  /** Gets what `consumer` threw; the batch is not retried. It is not awaited. Default: log the error. */
  onError?: (error: unknown, batch: T[]) => unknown;
  /** How long `shutdown()` waits before it logs a warning. It then goes on waiting. Default 500. */
  shutdownTimeoutMs?: number;
  /** Default: `console`, for warnings and errors. */
  logger?: Logger;
}

type Given<T> = BatchQueueOptions<T>;
type Hooks = 'partitionBy' | 'onIdle' | 'onError';

/** The options, checked and with defaults filled in. */
export type BatchQueueSettings<T> = Readonly<
  Required<Omit<Given<T>, Hooks | 'threads'>> & Pick<Given<T>, Hooks> & { threads: ThreadPolicy }
>;

const partitionCount = integer(1, 65_536);

const checkFields = fields({
  consumer: (value) => value,
  threads: optional(threadPolicy, ThreadPolicy.ioBound(1)),
  partitions: optional(partitionCount),
  partitionBy: optional(callback()),
  bufferSize: optional(orInfinity(integer(1)), 10_000),
  maxBatchSize: optional(orInfinity(integer(1)), 1000),
  lingerMs: optional(milliseconds(), 0),
  onIdle: optional(callback()),
  onError: optional(callback()),
  shutdownTimeoutMs: optional(milliseconds(), 500),
  logger,
});

export function checkOptions<T>(options: BatchQueueOptions<T>): BatchQueueSettings<T> {
  const checked = checkFields(options, 'new BatchQueue()');
  checkRunnable(checked.consumer, checked.threads, 'consumer', 'threads');
  const partitions = checked.partitions ?? partitionCount(checked.threads.count, 'threads');
  return { ...checked, partitions } as BatchQueueSettings<T>;
}
