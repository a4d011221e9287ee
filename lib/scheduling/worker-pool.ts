// - A slot has at most one thread, and is in at most one call.
// - A thread that ended is replaced only when a call needs its slot, and after a growing wait if the ones
//   before it finished no call. So a module that crashes by itself starts no loop.
// - After `terminate` no thread starts, and no promise is left waiting.
import { platform, type Thread, type ThreadRequest } from '#platform';
import { backoffDelay } from '../support/backoff.js';
import { Deque } from '../support/deque.js';
import { MillraceError } from '../support/errors.js';
import type { Logger } from '../support/logger.js';
import { deferred, within } from '../support/promises.js';
import { DEFAULT_LOAD_TIMEOUT_MS } from './thread-policy.js';

export type { WorkerMessage } from './worker-message.js';

const RESTART_BACKOFF = { minDelayMs: 10, maxDelayMs: 1000 };

export interface WorkerPoolOptions extends Omit<ThreadRequest, 'loadTimeoutMs'> {
  readonly loadTimeoutMs?: number;
  readonly size: number;
  readonly logger: Logger;
}

interface Slot {
  thread?: Thread;
  /** How many threads in a row have ended since a call last came back. */
  crashes: number;
}

/** Gives the platform's way to start a thread, or throws UNSUPPORTED. */
export function requireThreads(): NonNullable<typeof platform.startThread> {
  if (platform.startThread) return platform.startThread;
  throw new MillraceError(
    'UNSUPPORTED',
    'Worker threads need Node: use a function and ThreadPolicy.ioBound()',
  );
}

/** Runs a module's default export on worker threads. Idle threads do not keep the process alive. */
export class WorkerPool {
  readonly #options: Required<WorkerPoolOptions>;
  readonly #slots: Slot[];
  readonly #freeSlots = new Deque<Slot>();
  readonly #restartWaits = new Set<() => void>();
  #terminated: Promise<void> | undefined;

  constructor(options: WorkerPoolOptions) {
    this.#options = { loadTimeoutMs: DEFAULT_LOAD_TIMEOUT_MS, ...options };
    this.#slots = Array.from({ length: options.size }, () => ({ crashes: 0 }));
    for (const slot of this.#slots) this.#freeSlots.push(slot);
  }

  /**
   * Resolves once every thread has loaded the module. If one cannot, it terminates the pool and rejects with
   * INVALID_OPTION or TIMEOUT. Without this call, each thread starts with the first `run` that needs it.
   */
  async start(): Promise<void> {
    try {
      await Promise.all(this.#slots.map(async (slot) => this.#threadOf(slot).loaded));
    } catch (error) {
      await this.terminate();
      throw error;
    }
  }

  /** Makes one call, and rejects with what it threw or with its thread's end. At most `size` run at once. */
  async run(input: unknown): Promise<void> {
    const slot = this.#freeSlots.shift();
    if (!slot) throw new MillraceError('INVALID_STATE', 'Every worker thread is in a call');
    try {
      if (!slot.thread && slot.crashes > 1) await this.#waitToRestart(slot);
      const thread = this.#threadOf(slot);
      try {
        await thread.call(input);
      } finally {
        if (slot.thread === thread) slot.crashes = 0;
      }
    } finally {
      this.#freeSlots.push(slot);
    }
  }

  /** Ends every thread, and rejects running calls with CLOSED. Takes half a second at most. */
  terminate(): Promise<void> {
    for (const endWait of this.#restartWaits) endWait();
    return (this.#terminated ??= this.#endThreads());
  }

  async #endThreads(): Promise<void> {
    await Promise.all(this.#slots.flatMap((slot) => slot.thread?.terminate(terminatedError()) ?? []));
  }

  async #waitToRestart({ crashes }: Slot): Promise<void> {
    if (this.#terminated) return;
    const { promise, resolve } = deferred();
    this.#restartWaits.add(resolve);
    await within(backoffDelay(RESTART_BACKOFF, crashes - 1), promise, () => undefined);
    this.#restartWaits.delete(resolve);
  }

  #threadOf(slot: Slot): Thread {
    if (this.#terminated) throw terminatedError();
    return (slot.thread ??= requireThreads()(this.#options, (unheard) => {
      slot.thread = undefined;
      slot.crashes++;
      if (unheard)
        this.#options.logger.error('A worker thread ended between calls; it will be replaced', unheard);
    }));
  }
}

function terminatedError(): MillraceError {
  return new MillraceError('CLOSED', 'The worker threads were terminated');
}
