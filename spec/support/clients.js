import { Client } from '../../lib/index.js';
import { afterSpec } from './cleanup.js';

/** A logger that keeps its lines as `{ level, message, detail }`. */
export function recordingLogger() {
  const lines = [];
  const at = (level) => (message, detail) => void lines.push({ level, message, detail });
  return { lines, debug: at('debug'), warn: at('warn'), error: at('error') };
}

/** A quiet client that reconnects quickly and closes after the spec. */
export function openClient(options) {
  const client = new Client({
    logger: recordingLogger(),
    reconnect: { minDelayMs: 5, maxDelayMs: 100 },
    ...options,
  });
  afterSpec(() => client.close({ timeoutMs: 100 }));
  return client;
}

/** Collects an event's first argument. */
export function record(emitter, event) {
  const seen = [];
  emitter.on(event, (first) => seen.push(first));
  return seen;
}
