// Stands in for single-lane.ts in the browser build: the same Partition, without the rest of BatchQueue.
import { Deque } from '../support/deque.js';
import { Partition } from './partition.js';
import type { SingleLane, SingleLaneOptions } from './single-lane.js';

export function singleLane<T>({ consumer, onError, logger, ...limits }: SingleLaneOptions<T>): SingleLane<T> {
  let isOpen = true;
  const consume = (): void => {
    try {
      consumer(partition.take());
    } catch (error) {
      if (onError) onError(error);
      else logger.error("A BatchQueue's consumer threw; the batch is not retried", error);
    } finally {
      partition.release();
    }
  };
  const onReady = (): void => void Promise.resolve().then(consume);
  const partition = new Partition<T>({ ...limits, bufferSize: Infinity }, new Deque(), onReady);
  const flush = async (): Promise<void> => partition.flush();
  return {
    offer(item) {
      if (isOpen) partition.add(item);
      return isOpen;
    },
    flush,
    shutdown() {
      isOpen = false;
      return flush();
    },
  };
}
