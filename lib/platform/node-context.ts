import { AsyncResource } from 'node:async_hooks';

const TYPE = 'MillraceCall';
/** Spares each resource a finalizer. */
const OPTIONS = { requireManualDestroy: true };

export function isolateCalls<A, R>(call: (argument: A) => R): (argument: A) => R {
  let clean = new AsyncResource(TYPE, OPTIONS);
  const enter = (argument: A): R => {
    // `enterWith` changes the resource that it runs in, so the next call's is made before this call can.
    clean = new AsyncResource(TYPE, OPTIONS);
    return call(argument);
  };
  return (argument) => clean.runInAsyncScope(enter, undefined, argument);
}
