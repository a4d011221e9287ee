// The little of BatchQueue that acks and publishes use. Browsers get single-lane-browser.ts instead.
import type { Logger } from '../support/logger.js';
import { BatchQueue } from './batch-queue.js';

export interface SingleLaneOptions<T> {
  /** Must not be async. */
  readonly consumer: (batch: T[]) => void;
  readonly onError?: (error: unknown) => void;
  readonly maxBatchSize: number;
  readonly lingerMs: number;
  readonly logger: Logger;
}

export type SingleLane<T> = Pick<BatchQueue<T>, 'offer' | 'flush' | 'shutdown'>;

/** One partition without a bound, for callers that bound their items themselves. */
export function singleLane<T>(options: SingleLaneOptions<T>): SingleLane<T> {
  return new BatchQueue({ ...options, bufferSize: Infinity });
}
