// Node's slow modules (TLS, HTTP, threads, crypto, zlib) are loaded where they are first used, by `process.getBuiltinModule`.
// The global is a getter, which each use would call.
import { Buffer } from 'node:buffer';
import { availableParallelism } from 'node:os';
import { performance } from 'node:perf_hooks';
import timers from 'node:timers';
import { isolateCalls } from './node-context.js';
import { copyBytes } from './node-copy.js';
import { http } from './node-http.js';
import { openTcpSocket } from './node-tcp.js';
import { openWebSocket } from './node-websocket.js';
import type { Platform } from './platform.js';
import { WorkerThread } from './worker-thread.js';

export type * from './platform.js';

// Taken at load, so that a user's fake timers cannot stop the executor.
const realSetImmediate = timers.setImmediate;
const realNow = performance.now.bind(performance);

/** What `subarray` calls. It spares the checks of `Buffer.from`, one of which leaves JavaScript. */
const BufferView = Reflect.get(Buffer, Symbol.species) as new (
  ...view: Parameters<Platform['view']>
) => Buffer;

function asBuffer(bytes: Uint8Array): Buffer {
  return Buffer.isBuffer(bytes) ? bytes : Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
}

export const platform: Platform = {
  isBrowser: false,
  cores: availableParallelism,
  workClock: realNow,
  nextTurn: (callback) => void realSetImmediate(callback),
  startThread: (request, onEnd) => new WorkerThread(request, onEnd),
  isolateCalls,
  openSocket: (request, events) =>
    (request.url.protocol.startsWith('ws') ? openWebSocket : openTcpSocket)(request, events, realNow),
  http,
  allocate: (length) => Buffer.allocUnsafe(length),
  view: (buffer, offset, length) => new BufferView(buffer, offset, length),
  copyBytes,
  encodeText: (text) => Buffer.from(text),
  decodeText: (bytes, start, end) => asBuffer(bytes).toString(undefined, start, end),
  encodeBase64: (bytes) => asBuffer(bytes).toString('base64'),
  decodeBase64: (text) => Buffer.from(text, 'base64'),
};
