// pulsar-client keeps a process alive while a call or a listener waits, and not for an open connection.
// So the client's own sockets and timers hold nothing, and this one timer stands for all that waits.
import { setInterval } from 'node:timers';
import { MAX_DELAY_MS } from '../support/options.js';

let timer: NodeJS.Timeout | undefined;
let holds = 0;

/** Each call needs one of `releaseProcess`. */
export function holdProcess(): void {
  if (holds++ === 0) (timer ??= setInterval(() => undefined, MAX_DELAY_MS)).ref();
}

export function releaseProcess(): void {
  if (--holds === 0) timer?.unref();
}
