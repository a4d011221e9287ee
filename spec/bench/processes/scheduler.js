// One kind of task on one executor. It has the process to itself, so every call site sees only that kind.
// A turn is some arrivals, each with its notification, and then the tasks that these caused.
import { setImmediate as nextTurn } from 'node:timers/promises';
import { GCProfiler, getHeapStatistics } from 'node:v8';
import { DrainScheduler } from '../../../dist/scheduling/drain-scheduler.js';
import { SerialExecutor } from '../../../dist/scheduling/serial-executor.js';
import { answerCalls } from '../child.js';

const RING_SIZE = 2048;
const TURNS_A_CALL = 100;

/** A FIFO that allocates nothing, and runs its tasks when told to. */
class PumpedExecutor {
  #tasks = new Array(RING_SIZE).fill(undefined);
  #head = 0;
  #tail = 0;

  execute(task) {
    this.#tasks[this.#tail] = task;
    this.#tail = (this.#tail + 1) & (RING_SIZE - 1);
  }

  pump() {
    while (this.#head !== this.#tail) {
      const task = this.#tasks[this.#head];
      this.#tasks[this.#head] = undefined;
      this.#head = (this.#head + 1) & (RING_SIZE - 1);
      task();
    }
  }
}

const inbox = { waiting: 0, handled: 0 };

function drain() {
  inbox.handled += inbox.waiting;
  inbox.waiting = 0;
}

const NOTIFIERS = {
  fresh: (executor) => () => executor.execute(() => drain()),
  reused: (executor) => () => executor.execute(drain),
  coalesced(executor) {
    const scheduler = new DrainScheduler(executor, drain);
    return () => scheduler.trigger();
  },
  none: () => drain,
};

function arrive(notifications, notify) {
  for (let left = notifications; left > 0; left--) {
    inbox.waiting++;
    notify();
  }
}

/** Each gives a function that runs TURNS_A_CALL turns. */
const EXECUTORS = {
  pumped(notifier, notifications) {
    const executor = new PumpedExecutor();
    const notify = notifier(executor);
    return () => {
      for (let turn = 0; turn < TURNS_A_CALL; turn++) {
        arrive(notifications, notify);
        executor.pump();
      }
    };
  },
  serial(notifier, notifications) {
    const notify = notifier(new SerialExecutor(console.error));
    return async () => {
      for (let turn = 0; turn < TURNS_A_CALL; turn++) {
        arrive(notifications, notify);
        // The executor's microtask comes first, unless its time slice is spent.
        await undefined;
        while (inbox.waiting > 0) await nextTurn();
      }
    };
  },
};

async function repeat(runTurns, calls) {
  for (let call = 0; call < calls; call++) {
    const running = runTurns();
    if (running) await running;
  }
}

/** Runs turns for about this long, and gives how many calls that was. */
async function runFor(ms, runTurns, notifications) {
  const callsAReading = Math.ceil(256 / notifications);
  let calls = 0;
  for (const end = performance.now() + ms; performance.now() < end; calls += callsAReading) {
    inbox.handled = 0;
    await repeat(runTurns, callsAReading);
    if (inbox.handled !== callsAReading * TURNS_A_CALL * notifications)
      throw new Error('An arrival was not drained');
  }
  return calls;
}

/** Reads no clock, since that allocates. */
async function bytesAllocated(runTurns, calls) {
  const profiler = new GCProfiler();
  profiler.start();
  const before = getHeapStatistics().used_heap_size;
  await repeat(runTurns, calls);
  let bytes = getHeapStatistics().used_heap_size - before;
  for (const { beforeGC, afterGC } of profiler.stop().statistics) {
    bytes += beforeGC.heapStatistics.usedHeapSize - afterGC.heapStatistics.usedHeapSize;
  }
  return bytes;
}

answerCalls({
  async measure({ executor, kind, notifications, ms }) {
    const runTurns = EXECUTORS[executor](NOTIFIERS[kind], notifications);
    await runFor(0.6 * ms, runTurns, notifications);
    const startedAt = performance.now();
    const calls = await runFor(ms, runTurns, notifications);
    const nanoseconds = ((performance.now() - startedAt) * 1e6) / (calls * TURNS_A_CALL);

    const countedCalls = Math.ceil(calls / 2);
    await bytesAllocated(runTurns, 1);
    const ofCounting = await bytesAllocated(runTurns, 0);
    const bytes = (await bytesAllocated(runTurns, countedCalls)) - ofCounting;
    return { nanoseconds, bytes: Math.max(0, Math.round(bytes / (countedCalls * TURNS_A_CALL))) };
  },
});
