import batchQueue from './batch-queue.js';
import embedded from './embedded.js';
import growth from './growth.js';
import idle from './idle.js';
import jetstream from './jetstream.js';
import latency from './latency.js';
import parallel from './parallel.js';
import peerSettings from './peer-settings.js';
import pulsar from './pulsar.js';
import scheduler, { serialExecutor } from './scheduler.js';

/** Each is `{ id, title, cases, rows, isOptional? }`, in the order of the report. */
export const GROUPS = [
  jetstream,
  latency,
  embedded,
  pulsar,
  scheduler,
  serialExecutor,
  batchQueue,
  growth,
  parallel,
  idle,
  peerSettings,
];
