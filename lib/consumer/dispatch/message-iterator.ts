import type { MillraceError } from '../../support/errors.js';
import type { Message } from '../message.js';
import type { PullDispatcher } from './pull-dispatcher.js';

const DONE = { done: true, value: undefined } as const;

/** Not a generator: that would cost more for each message, and could not be ended while it waits. */
export function iterateMessages(pulls: PullDispatcher): AsyncIterableIterator<Message<unknown>> {
  const ended = new AbortController();
  const { signal } = ended;
  const pull = { maxMessages: 1, maxBytes: Infinity, timeoutMs: Infinity, signal };
  return {
    async next(): Promise<IteratorResult<Message<unknown>>> {
      if (signal.aborted) return DONE;
      try {
        const value = pulls.takeNow() ?? (await pulls.wait(pull))[0];
        return value ? { done: false, value } : DONE;
      } catch (error) {
        // A pull fails only because the iterator or the consumer has ended.
        const fatal =
          error === signal.reason ? undefined : ((error as MillraceError).cause as MillraceError | undefined);
        if (fatal) throw fatal;
        return DONE;
      }
    },
    return() {
      ended.abort();
      return Promise.resolve(DONE);
    },
    [Symbol.asyncIterator]() {
      return this;
    },
  };
}
