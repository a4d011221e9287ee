export { ThreadPolicy } from '../scheduling/thread-policy.js';
export { type ErrorCode, MillraceError } from '../support/errors.js';
export type { Logger } from '../support/logger.js';
export { BatchQueue, type BatchQueueStats } from './batch-queue.js';
export type { BatchQueueOptions } from './options.js';
