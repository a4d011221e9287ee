import type { Message } from './message.js';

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

/** Outlasts the inner call even if the interceptor does not, or its message would be acked while still running. */
async function runInterceptor(
  interceptor: Interceptor<unknown>,
  inner: Call,
  message: Message<unknown>,
): Promise<void> {
  const unfinished = new Set<Promise<void>>();
  const next = (): Promise<void> => {
    const call: Promise<void> = (async () => {
      await inner(message);
    })().finally(() => unfinished.delete(call));
    unfinished.add(call);
    return call;
  };
  try {
    await interceptor(message, next);
  } catch (error) {
    await Promise.allSettled(unfinished);
    throw error;
  }
  if (unfinished.size > 0) await Promise.all(unfinished);
}
