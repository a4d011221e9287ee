// Loaded by `--import`: specs that import an entry point from lib/ get dist/ as a browser's bundler resolves it.
import { register } from 'node:module';
import { isMainThread } from 'node:worker_threads';
import { WebSocket } from 'ws';

const ENTRY =
  /^(?:\.\.\/)+lib\/((?:protocols\/(?:pulsar|jetstream)\/|batch-queue\/|opentelemetry\/)?index\.js)$/;
const dist = new URL('../../dist/', import.meta.url).href;

export function resolve(specifier, context, next) {
  const entry = ENTRY.exec(specifier)?.[1];
  if (entry) return next(dist + entry, context);
  const isBuilt = context.parentURL?.startsWith(dist);
  return next(specifier, isBuilt ? { ...context, conditions: ['browser', 'import'] } : context);
}

if (isMainThread) {
  register(import.meta.url);
  globalThis.usesBrowserBuild = true;
  globalThis.WebSocket = class extends WebSocket {
    constructor(url) {
      super(url);
      this.on('error', () => undefined); // As in a browser, 'close' follows.
    }
  };
}
