// Stands in for worker-pool.ts in the browser build, where no pool could start.
import { requireThreads } from './worker-pool.js';

export { requireThreads };

/** `new WorkerPool()` throws UNSUPPORTED. */
export const WorkerPool = requireThreads;
