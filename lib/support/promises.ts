export type Timer = ReturnType<typeof setTimeout>;

/** In Node, lets the process exit although the timer is pending. */
export function unrefIf(condition: boolean | undefined, timer: Timer): Timer {
  if (condition) (timer as Partial<Timer>).unref?.();
  return timer;
}

export interface Deferred<T> {
  readonly promise: Promise<T>;
  readonly resolve: (value: T) => void;
  readonly reject: (reason: unknown) => void;
}

export function deferred<T = void>(): Deferred<T> {
  let resolve!: (value: T) => void;
  let reject!: (reason: unknown) => void;
  const promise = new Promise<T>((...settlers) => ([resolve, reject] = settlers));
  return { promise, resolve, reject };
}

export function isThenable(value: unknown): value is PromiseLike<unknown> {
  return typeof (value as Partial<PromiseLike<unknown>> | null | undefined)?.then === 'function';
}

/** Waits on a link's timer, and so for ever if the link ends first. */
export function sleepOn(
  link: { after(delayMs: number, callback: () => void): unknown },
  delayMs: number,
): Promise<void> {
  return new Promise((resolve) => link.after(delayMs, resolve));
}

/** Settles as `work` does, or as `onTimeout` does once `ms` have passed. Leaves no timer behind. */
export async function within<T, U>(ms: number, work: Promise<T>, onTimeout: () => U): Promise<T | U> {
  let timer: Timer | undefined;
  const expiry = new Promise<void>((resolve) => {
    // A longer delay would fire at once.
    if (ms < 2 ** 31) timer = setTimeout(resolve, Math.max(0, ms));
  });
  try {
    return await Promise.race([work, expiry.then(onTimeout)]);
  } finally {
    clearTimeout(timer);
  }
}
