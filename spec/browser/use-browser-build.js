// Loaded by `--import`: specs that import an entry point from lib/ get the browser build instead.
import { register } from 'node:module';
import { isMainThread } from 'node:worker_threads';
import { WebSocket } from 'ws';

const ENTRY = /\/lib\/(?:(?:protocols\/)?(pulsar|jetstream|batch-queue|opentelemetry)\/)?index\.js$/;

export function resolve(specifier, context, next) {
  const [isEntry, name = 'index'] = ENTRY.exec(specifier) ?? [];
  if (!isEntry || !specifier.startsWith('../')) return next(specifier, context);
  return next(new URL(`../../dist/browser/${name}.js`, import.meta.url).href, context);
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
