import { expect } from 'chai';
import fc from 'fast-check';
import { BatchQueue } from '../../lib/batch-queue/index.js';
import { range } from '../support/waiting.js';
import { fakeTimers, settle, watch } from './rig.js';

const settings = fc.record({
  threads: fc.integer({ min: 1, max: 3 }),
  partitions: fc.integer({ min: 1, max: 3 }),
  bufferSize: fc.constantFrom(1, 2, 5, Infinity),
  maxBatchSize: fc.constantFrom(1, 2, 3, 1000),
  lingerMs: fc.constantFrom(0, 10),
});
const weights = { offer: 8, put: 8, end: 5, fail: 1, flush: 2, tick: 2, settle: 5, microtask: 4 };
const command = fc.tuple(
  fc.oneof(...Object.entries(weights).map(([kind, weight]) => ({ arbitrary: fc.constant(kind), weight }))),
  fc.nat(5),
);

/** Plain lists that say what the queue holds. The consumer moves them, and notes whatever breaks a rule. */
async function check(options, commands, shutdownAt, clock) {
  const { threads, partitions, bufferSize, maxBatchSize, lingerMs } = options;
  const model = range(partitions).map(() => ({ buffer: [], line: [], busy: false }));
  const [calls, puts, flushes, broken] = [[], [], [], []];
  const unfinished = new Set();
  const counts = { accepted: 0, dropped: 0, consumed: 0, failed: 0 };
  let shutdown;
  let idleOwed = false;
  const demand = (holds, rule) => holds || broken.push(rule);
  const accept = (partition, item) => {
    partition.buffer.push(item);
    item.accepted = true;
    counts.accepted++;
  };

  const queue = new BatchQueue({
    ...options,
    partitionBy: (item) => item.key,
    logger: { warn() {}, error: (line) => broken.push(line) },
    onError: (_error, batch) => (counts.failed += batch.length),
    onIdle() {
      demand(idleOwed && unfinished.size === 0, 'onIdle fires once, when empty');
      idleOwed = false;
    },
    consumer(batch) {
      const partition = model[batch[0].key % partitions];
      const oldest = partition.buffer.splice(0, maxBatchSize);
      demand(batch.length === oldest.length, 'a batch is as large as it can be');
      demand(
        batch.every((item, at) => item === oldest[at]),
        'a partition is first in, first out',
      );
      demand(!partition.busy && calls.length < threads, 'calls keep to their partition and lanes');
      partition.busy = idleOwed = true;
      while (partition.line.length > 0 && partition.buffer.length < bufferSize) {
        accept(partition, partition.line.shift());
      }
      return new Promise((resolve, reject) => {
        calls.push((fails) => {
          partition.busy = false;
          counts.consumed += batch.length;
          for (const item of batch) unfinished.delete(item);
          if (fails) reject(new Error('boom'));
          else resolve();
        });
      });
    },
  });

  function add(key, waits) {
    const item = { key, accepted: false };
    const partition = model[key % partitions];
    if (!shutdown && partition.buffer.length < bufferSize) accept(partition, item);
    else if (!waits) counts.dropped++;
    else if (!shutdown) partition.line.push(item);
    if (item.accepted || partition.line.includes(item)) unfinished.add(item);
    return item;
  }
  function shutDown() {
    for (const item of model.flatMap(({ line }) => line.splice(0))) unfinished.delete(item);
    shutdown ??= watch(queue.shutdown().then(() => demand(unfinished.size === 0, 'shutdown waits for all')));
  }
  const endCall = (which, fails) => calls.splice(which % calls.length, 1)[0]?.(fails);
  const run = {
    offer(key) {
      const item = add(key, false);
      expect(queue.offer(item)).to.equal(item.accepted);
    },
    put(key) {
      const item = add(key, true);
      puts.push({ item, result: watch(queue.put(item)) });
    },
    end: (which) => endCall(which, false),
    fail: (which) => endCall(which, true),
    flush() {
      const earlier = [...unfinished];
      const verify = () =>
        demand(!earlier.some((item) => unfinished.has(item)), 'flush waits for all earlier');
      flushes.push(watch(queue.flush().then(verify)));
    },
    tick: () => clock.tick(5),
    microtask() {},
    async settle() {
      await settle();
      const queued = model.flatMap(({ buffer }) => buffer).length;
      const waiting = model.flatMap(({ line }) => line).length;
      expect(queue.stats()).to.include({ ...counts, queued, waiting, running: calls.length });
      const dueAt = lingerMs === 0 ? 1 : Math.min(maxBatchSize, bufferSize);
      const anyDue = model.some(({ busy, buffer }) => !busy && buffer.length >= dueAt);
      demand(shutdown || !anyDue || calls.length === threads, 'no lane rests while a batch is due');
    },
  };

  for (const [at, [kind, argument]] of commands.entries()) {
    if (at === shutdownAt) shutDown();
    const result = run[kind](argument);
    if (kind === 'settle' || kind === 'microtask') await result;
  }
  shutDown();
  for (let rounds = 0; rounds === 0 || !shutdown.done; rounds++) {
    expect(rounds, 'rounds until shutdown').to.be.below(500);
    while (calls.length > 0) endCall(0, false);
    await run.settle();
  }
  expect(broken).to.deep.equal([]);
  expect(puts.map(({ result }) => result.value)).to.deep.equal(puts.map(({ item }) => item.accepted));
  expect(flushes.filter(({ done }) => !done)).to.deep.equal([]);
  expect([counts.consumed, idleOwed, clock.countTimers()]).to.deep.equal([counts.accepted, false, 0]);
}

describe('BatchQueue against a model', () => {
  it('consumes each accepted item once, in order and within its bounds, whatever is called when', async () => {
    const clock = fakeTimers();
    const commands = fc.array(command, { maxLength: 80, size: 'max' });
    const property = fc.asyncProperty(settings, commands, fc.noBias(fc.nat(160)), (...run) =>
      check(...run, clock),
    );
    await fc.assert(property, { seed: 1, numRuns: 200 });
  });
});
