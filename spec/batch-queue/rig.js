import sinon from 'sinon';
import { BatchQueue } from '../../lib/batch-queue/index.js';
import { afterSpec } from '../support/cleanup.js';
import { nextTurn } from '../support/waiting.js';

export const fakeTimers = () => sinon.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });

/** Lets the queue do all that it can without a timer, for specs that assert that something has not happened. */
export async function settle() {
  for (let turn = 0; turn < 4; turn++) await nextTurn();
}

/** Gives an object whose `value` and `done` follow the promise. */
export function watch(promise) {
  const watched = { done: false, value: undefined };
  promise.then((value) => Object.assign(watched, { done: true, value }));
  return watched;
}

/**
 * A queue that records its batches and its log, and shuts down after the spec.
 * With `held`, each call stays in flight until the spec ends it through `calls`, or calls `letGo`.
 */
export function openQueue({ held = false, ...options } = {}) {
  const batches = [];
  const calls = [];
  const logger = { warn: sinon.spy(), error: sinon.spy() };
  const consumer = (batch) => {
    batches.push(batch);
    if (held) return new Promise((end, fail) => calls.push({ batch, end, fail }));
  };
  const queue = new BatchQueue({ consumer, logger, ...options });
  const letGo = () => {
    held = false;
    for (const call of calls) call.end();
  };
  afterSpec(() => {
    letGo();
    return queue.shutdown();
  });
  const offer = (...items) => items.map((item) => queue.offer(item));
  return { queue, batches, calls, logger, offer, letGo };
}
