import { platform } from '#platform';
import { isUrl } from '../support/kinds.js';
import {
  type Check,
  fields,
  integer,
  invalid,
  invalidOption,
  milliseconds,
  optional,
  rule,
} from '../support/options.js';

/** Each thread has a heap of its own, so a count above this is a slip that would exhaust the machine. */
const MAX_THREADS = 1024;

export const DEFAULT_LOAD_TIMEOUT_MS = 30_000;

const workerFields = fields({ loadTimeoutMs: optional(milliseconds(1), DEFAULT_LOAD_TIMEOUT_MS) });
const laneCount = integer(1);
const threadCount = integer(1, MAX_THREADS);
const coreShare = rule<number>('a number above 0', (value) => typeof value === 'number' && value > 0);

/** Where calls run, and how many at once. Order, batching and back-pressure are the same under each. */
export class ThreadPolicy {
  /** The most calls that run at once. */
  readonly count: number;
  /** True if calls run on worker threads, false if on the event loop. */
  readonly usesWorkers: boolean;
  readonly #loadTimeoutMs: number;

  private constructor(count: number, usesWorkers: boolean, loadTimeoutMs = DEFAULT_LOAD_TIMEOUT_MS) {
    this.#loadTimeoutMs = loadTimeoutMs;
    this.count = count;
    this.usesWorkers = usesWorkers;
    Object.freeze(this);
  }

  /** How long a worker thread may take to load its module, before that fails with TIMEOUT. Default 30,000. */
  get loadTimeoutMs(): number {
    return this.#loadTimeoutMs;
  }

  /**
   * Async lanes on the event loop, for work that mostly waits. Choose what the downstream service tolerates.
   * Lanes are not pre-emptive, so CPU work on one starves the rest.
   */
  static ioBound(lanes: number): ThreadPolicy {
    return new ThreadPolicy(laneCount(lanes, 'The count of ThreadPolicy.ioBound()'), false);
  }

  /** Worker threads, for CPU-heavy work. Node only. */
  static fixed(threads: number, options?: { loadTimeoutMs?: number }): ThreadPolicy {
    const { loadTimeoutMs } = workerFields(options, 'ThreadPolicy.fixed()');
    return new ThreadPolicy(threadCount(threads, 'The count of ThreadPolicy.fixed()'), true, loadTimeoutMs);
  }

  /** Worker threads sized to the machine: `multiplier` for each core, rounded, and at least one. Node only. */
  static cpuCores(multiplier: number, options?: { loadTimeoutMs?: number }): ThreadPolicy {
    const { loadTimeoutMs } = workerFields(options, 'ThreadPolicy.cpuCores()');
    const share = coreShare(multiplier, 'The multiplier of ThreadPolicy.cpuCores()');
    const threads = Math.max(1, Math.round(share * platform.cores()));
    return new ThreadPolicy(
      threadCount(threads, 'The thread count of ThreadPolicy.cpuCores()'),
      true,
      loadTimeoutMs,
    );
  }
}

/** Takes a ThreadPolicy, or a number of lanes. */
export const threadPolicy: Check<ThreadPolicy> = (value, name) => {
  if (value instanceof ThreadPolicy) return value;
  if (typeof value !== 'number') throw invalid(name, 'a number or a ThreadPolicy', value);
  return ThreadPolicy.ioBound(laneCount(value, name));
};

/** Throws INVALID_OPTION unless `work` is a function for lanes, or a module's URL for worker threads. */
export function checkRunnable(
  work: unknown,
  policy: ThreadPolicy,
  workName: string,
  policyName: string,
): void {
  const moduleUrl = "the URL of a module, such as new URL('./work.js', import.meta.url)";
  if (typeof work === 'function') {
    if (!policy.usesWorkers) return;
    throw invalidOption(
      `${policyName} asks for worker threads, and a function cannot be sent to another thread: ` +
        `make ${workName} ${moduleUrl}, or use ThreadPolicy.ioBound()`,
    );
  }
  if (!isUrl(work)) throw invalid(workName, `a function or ${moduleUrl}`, work);
  if (policy.usesWorkers) return;
  throw invalidOption(
    `${workName} is a module for worker threads, but ${policyName} runs calls on the event loop: ` +
      `set ${policyName} to ThreadPolicy.cpuCores() or ThreadPolicy.fixed(), or pass a function`,
  );
}
