import { expect } from 'chai';
import sinon from 'sinon';
import { asyncDispose } from '../../lib/support/dispose.js';
import { gate, range, until } from '../support/waiting.js';
import { fakeTimers, openQueue, settle, watch } from './rig.js';

describe('BatchQueue shutdown', () => {
  it('gives every caller the same promise, also afterwards and through await using', async () => {
    const { queue } = openQueue();
    const first = queue.shutdown();
    expect(queue.shutdown()).to.equal(first);
    await first;
    expect(queue[asyncDispose]()).to.equal(first);
  });

  it('refuses new items at once, and dispatches nothing afterwards', async () => {
    const { queue, batches } = openQueue();
    const shutdown = queue.shutdown();
    expect([queue.offer(1), await queue.put(2)]).to.deep.equal([false, false]);
    await shutdown;
    expect([queue.offer(3), await queue.put(4)]).to.deep.equal([false, false]);
    await queue.flush();
    await settle();
    expect(batches).to.deep.equal([]);
    expect(queue.stats()).to.include({ accepted: 0, dropped: 2 });
  });

  it('resolves waiting puts with false, without waiting for the call in flight', async () => {
    const { queue, batches, calls, letGo } = openQueue({ held: true, bufferSize: 1 });
    const puts = range(4).map((item) => watch(queue.put(item)));
    await until(() => calls.length === 1);
    const shutdown = queue.shutdown();
    await settle();
    expect(puts.map(({ value }) => value)).to.deep.equal([true, true, false, false]);
    letGo();
    await shutdown;
    expect(batches).to.deep.equal([[0], [1]]);
  });

  it('does not wait for a linger timer, and leaves no timer', async () => {
    const clock = fakeTimers();
    const { queue, batches, offer } = openQueue({ lingerMs: 60_000, threads: 2 });
    offer(1, 2);
    const shutdown = watch(queue.shutdown());
    await settle();
    const seen = [shutdown.done, batches.flat(), clock.countTimers()];
    clock.runAll();
    expect(seen).to.deep.equal([true, [1, 2], 0]);
  });

  it('warns after shutdownTimeoutMs, once, and goes on waiting for the call in flight', async () => {
    const clock = fakeTimers();
    const { queue, calls, logger, offer } = openQueue({ held: true });
    offer(1);
    await until(() => calls.length === 1);
    const shutdown = watch(queue.shutdown());
    clock.tick(499);
    sinon.assert.notCalled(logger.warn);
    clock.tick(1);
    sinon.assert.calledWithMatch(logger.warn, /after 500 ms.*calls in flight: 1/);
    clock.tick(60_000);
    await settle();
    expect([shutdown.done, logger.warn.callCount]).to.deep.equal([false, 1]);
    calls[0].end();
    await until(() => shutdown.done);
  });

  it('never runs the final drain beside an earlier call, even on a free lane and past the timeout', async () => {
    const clock = fakeTimers();
    const { queue, batches, calls, offer } = openQueue({ held: true, threads: 2 });
    offer('in flight');
    await until(() => calls.length === 1);
    offer('remains');
    void queue.shutdown();
    clock.tick(60_000);
    await settle();
    expect(batches).to.deep.equal([['in flight']]);
    calls[0].end();
    await until(() => calls.length === 2);
  });

  it('consumes all that remains, in order and through failures, before it resolves', async () => {
    const { queue, batches, calls, offer } = openQueue({ held: true, maxBatchSize: 2 });
    offer(...range(5));
    const shutdown = watch(queue.shutdown());
    for (const call of range(3)) {
      await settle();
      expect(shutdown.done).to.equal(false);
      calls[call].fail(new Error('boom'));
    }
    await until(() => shutdown.done);
    expect(batches).to.deep.equal([[0, 1], [2, 3], [4]]);
  });

  it('waits for the last onIdle', async () => {
    const idle = gate();
    const { queue, offer } = openQueue({ onIdle: () => idle.opened });
    offer(1);
    const shutdown = watch(queue.shutdown());
    await settle();
    const doneEarly = shutdown.done;
    idle.open();
    expect(doneEarly).to.equal(false);
    await until(() => shutdown.done);
  });

  it('may be called by the consumer', async () => {
    const consumer = sinon.spy(() => void queue.shutdown());
    const { queue, offer } = openQueue({ consumer, maxBatchSize: 1 });
    offer(1, 2, 3);
    await until(() => consumer.called);
    await queue.shutdown();
    expect(consumer.args.flat(2)).to.deep.equal([1, 2, 3]);
  });
});
