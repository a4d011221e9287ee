import { Deque } from '../support/deque.js';
import { MillraceError } from '../support/errors.js';
import { TimeSlice } from './time-slice.js';

export type Task = () => void;

export interface Executor {
  /** Queues a task, or throws to refuse it. */
  execute(task: Task): void;
}

const settled = Promise.resolve();

/**
 * Runs synchronous tasks one at a time, first in first out, never inside the call that submits them.
 * While tasks wait, either a microtask or the end of the time slice is due to run them.
 */
export class SerialExecutor implements Executor {
  /** Shared with long tasks, which stop when it is spent and submit themselves again. */
  readonly slice = new TimeSlice(() => this.#run());
  readonly #tasks = new Deque<Task>();
  readonly #onError: (error: unknown) => void;
  #due = false;
  #shutDown = false;

  constructor(onError: (error: unknown) => void) {
    this.#onError = onError;
  }

  execute(task: Task): void {
    if (this.#shutDown) throw new MillraceError('CLOSED', 'The executor is shut down');
    this.#tasks.push(task);
    if (this.#due) return;
    this.#due = true;
    // Cheaper than queueMicrotask in Node, and out of the reach of fake timers.
    void settled.then(this.#run);
  }

  /** Refuses new tasks. Those already accepted still run. */
  shutdown(): void {
    this.#shutDown = true;
  }

  readonly #run = (): void => {
    while (this.#tasks.length > 0) {
      if (!this.slice.allowsStep()) return;
      try {
        this.#tasks.shift()?.();
      } catch (error) {
        this.#onError(error);
      }
    }
    this.#due = false;
  };
}
