import type { Message } from '../message.js';

/** Runs the listener on one message. It may return a promise. */
export type Call = (message: Message<unknown>) => unknown;

/**
 * Wraps each listener call. `next` runs the inner interceptors and the listener, and rejects if they throw.
 * Returning counts as the listener returning, and throwing as the listener throwing.
 */
export type Interceptor<T = Uint8Array> = (message: Message<T>, next: () => Promise<void>) => unknown;

/** The first interceptor is the outermost. */
export function intercepted(call: Call, interceptors: readonly Interceptor<unknown>[]): Call {
  return interceptors.reduceRight<Call>(
    (inner, interceptor) => (message) => runInterceptor(interceptor, inner, message),
    call,
  );
}

/** What `next` gives. `await`, `catch` and `finally` all go through `then`. */
class Outcome extends Promise<void> {
  heeded = false;

  override then<A, B>(...handlers: Parameters<typeof Promise.prototype.then<A, B>>): Promise<A | B> {
    this.heeded = true;
    return super.then(...handlers);
  }
}

/** An inner call counts until the interceptor has seen how it ended, or its message would be acked unhandled. */
async function runInterceptor(
  interceptor: Interceptor<unknown>,
  inner: Call,
  message: Message<unknown>,
): Promise<void> {
  const calls: { outcome: Outcome; ended: boolean }[] = [];
  const next = (): Promise<void> => {
    const outcome = new Outcome((resolve) => resolve(inner(message) as Promise<void>));
    const call = { outcome, ended: false };
    const end = (): void => void (call.ended = true);
    void outcome.then(end, end);
    outcome.heeded = false;
    calls.push(call);
    return outcome;
  };
  const unseen = (): Outcome[] =>
    calls.filter((call) => !call.ended || !call.outcome.heeded).map((call) => call.outcome);
  try {
    await interceptor(message, next);
  } catch (error) {
    await Promise.allSettled(unseen());
    throw error;
  }
  for (const outcome of unseen()) await outcome;
}
