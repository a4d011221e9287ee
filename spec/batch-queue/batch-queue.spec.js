import { expect } from 'chai';
import sinon from 'sinon';
import { platform } from '#platform';
import * as entry from '../../lib/batch-queue/index.js';
import { logger as checkLogger } from '../../lib/support/logger.js';
import { failsWith, gate, nextTurn, range, until } from '../support/waiting.js';
import { fakeTimers, openQueue, settle, watch } from './rig.js';

const { BatchQueue, ThreadPolicy } = entry;
const firstLetter = (item) => item.charCodeAt(0);

describe('BatchQueue', () => {
  it('has an entry point with nothing internal', () => {
    expect(Object.keys(entry)).to.have.members(['BatchQueue', 'MillraceError', 'ThreadPolicy']);
  });

  describe('options', () => {
    const consumer = () => undefined;
    const wrong = [
      [undefined, /^consumer must be a function or the URL/],
      [consumer, /^new BatchQueue\(\) takes an object/],
      [{ consumer, lingerMS: 5 }, /did you mean lingerMs\?/],
      [{ consumer, threads: 0 }, /^threads must be/],
      [{ consumer, threads: 1e9 }, /^threads must be/],
      [{ consumer, threads: ThreadPolicy.fixed(1) }, /a function cannot be sent to another thread/],
      [{ consumer: new URL(import.meta.url) }, /set threads to ThreadPolicy/],
      ...Object.entries({
        partitions: Infinity,
        partitionBy: 'id',
        bufferSize: 0,
        maxBatchSize: 1.5,
        lingerMs: -1,
        onIdle: true,
        onError: {},
        shutdownTimeoutMs: '500',
        logger: 'debug',
      }).map(([name, value]) => [{ consumer, [name]: value }, `${name} must be`]),
    ];

    it('are refused by name when wrong', async () => {
      for (const [options, text] of wrong)
        await failsWith(() => new BatchQueue(options), 'INVALID_OPTION', text);
    });

    it('default to one lane, 10,000 items and batches of 1000', async () => {
      const { queue, batches, offer } = openQueue();
      expect(offer(...range(10_001)).indexOf(false)).to.equal(10_000);
      await queue.flush();
      expect(batches.map(({ length }) => length)).to.deep.equal(Array(10).fill(1000));
      expect(queue.stats().lanes).to.deep.equal([10_000]);
    });
  });

  describe('batching', () => {
    it("makes one batch of a turn's items, with awaits between them too", async () => {
      const { queue, batches } = openQueue();
      for (const item of range(100)) await queue.put(item);
      await until(() => batches.length === 1);
      queue.offer(undefined);
      await until(() => batches.length === 2);
      expect(batches).to.deep.equal([range(100), [undefined]]);
    });

    it('never calls the consumer inside offer, put, flush or shutdown', () => {
      const { queue, batches } = openQueue({ maxBatchSize: 1 });
      void [queue.offer(1), queue.put(2), queue.flush(), queue.shutdown()];
      expect(batches).to.deep.equal([]);
    });

    it('holds a batch for lingerMs from its first item', async () => {
      const clock = fakeTimers();
      const { batches, offer } = openQueue({ lingerMs: 100 });
      offer(1);
      clock.tick(99);
      offer(2);
      await settle();
      expect(batches).to.deep.equal([]);
      clock.tick(1);
      await until(() => batches.length > 0);
      expect(batches).to.deep.equal([[1, 2]]);
    });

    for (const limit of ['maxBatchSize', 'bufferSize']) {
      it(`sends a batch that reaches ${limit} with no timer, and then holds none`, async () => {
        const clock = fakeTimers();
        const { batches, offer } = openQueue({ lingerMs: 100, [limit]: 3 });
        expect(clock.countTimers()).to.equal(0);
        offer(1, 2, 3);
        await until(() => batches.length > 0);
        expect([batches, clock.countTimers()]).to.deep.equal([[[1, 2, 3]], 0]);
      });
    }

    it('lets what is left after a full batch linger', async () => {
      const clock = fakeTimers();
      const { batches, offer } = openQueue({ lingerMs: 100, maxBatchSize: 2 });
      offer(1, 2, 3);
      await settle();
      expect(batches).to.deep.equal([[1, 2]]);
      clock.tick(100);
      await until(() => batches.length === 2);
    });

    it('counts the linger during a call, and keeps filling a batch that waits for one', async () => {
      const clock = fakeTimers();
      const { batches, calls, offer } = openQueue({ held: true, lingerMs: 100, maxBatchSize: 3 });
      offer(1, 2, 3, 4);
      await until(() => calls.length === 1);
      clock.tick(100);
      offer(5);
      calls[0].end();
      await until(() => calls.length === 2);
      expect(batches[1]).to.deep.equal([4, 5]);
    });

    it('touches no clock or timer for an item that joins a batch', () => {
      const { offer } = openQueue({ lingerMs: 10, bufferSize: Infinity });
      offer(0);
      const spies = [sinon.spy(platform, 'workClock'), sinon.spy(platform, 'nextTurn')];
      spies.push(sinon.spy(performance, 'now'), sinon.spy(Date, 'now'), sinon.spy(globalThis, 'setTimeout'));
      offer(...range(900));
      expect(spies.filter((spy) => spy.called)).to.deep.equal([]);
    });

    it('lets the consumer empty its array', async () => {
      const { queue, offer } = openQueue({ consumer: (batch) => batch.splice(0) });
      offer(1, 2, 3);
      await queue.flush();
      expect(queue.stats()).to.include({ consumed: 3, queued: 0 });
    });

    for (const kind of ['synchronous', 'async']) {
      it(`lets timers fire while the consumer feeds itself (${kind})`, async () => {
        const giveUpAt = Date.now() + 5000;
        const ended = gate();
        let fired = false;
        const feed = () => (fired || Date.now() > giveUpAt ? ended.open(fired) : queue.offer(0));
        const { queue } = openQueue({
          maxBatchSize: 1,
          consumer: kind === 'async' ? async () => feed() : feed,
        });
        setTimeout(() => (fired = true), 10);
        feed();
        expect(await ended.opened).to.equal(true);
      });
    }
  });

  describe('room', () => {
    it('is what offer needs; items in a call take none', async () => {
      const { queue, calls, offer } = openQueue({ held: true, bufferSize: 2 });
      expect(offer(1, 2, 3)).to.deep.equal([true, true, false]);
      await until(() => calls.length === 1);
      expect(offer(4, 5, 6)).to.deep.equal([true, true, false]);
      void queue.put(7);
      expect(queue.stats()).to.deep.equal({
        ...{ accepted: 4, dropped: 2, consumed: 0, failed: 0, batches: 0 },
        ...{ queued: 2, waiting: 1, running: 1, lanes: [0] },
      });
    });

    it('goes to waiting puts in call order, ahead of any offer', async () => {
      const { queue, batches, calls, letGo } = openQueue({ held: true, bufferSize: 1 });
      const puts = range(5).map((item) => watch(queue.put(item)));
      await settle();
      expect(puts.map(({ value }) => value)).to.deep.equal([true, true, undefined, undefined, undefined]);
      calls[0].end();
      await until(() => puts[2].done);
      expect([puts[3].done, queue.offer('pushy')]).to.deep.equal([false, false]);
      letGo();
      await queue.flush();
      expect(batches.flat()).to.deep.equal(range(5));
      expect(queue.stats().waiting).to.equal(0);
    });

    it('is counted for each partition, so a full one holds no other up', async () => {
      const { queue, offer } = openQueue({
        held: true,
        partitions: 2,
        partitionBy: firstLetter,
        bufferSize: 1,
      });
      expect(offer('a1', 'a2')).to.deep.equal([true, false]);
      void [queue.put('a3'), queue.put('a4')];
      expect(await queue.put('b1')).to.equal(true);
    });

    it('is found in any partition when there are no keys', async () => {
      const { queue, batches, calls, offer } = openQueue({ held: true, threads: 2, bufferSize: 1 });
      offer('stuck', 0);
      await until(() => calls.length === 2);
      offer('behind the stuck', 1);
      const puts = [queue.put(2), queue.put(3)];
      for (const call of [1, 2, 3, 4]) (await until(() => calls[call])).end();
      await Promise.all(puts);
      expect(offer(4, 5)).to.deep.equal([true, false]);
      expect(batches.flat()).to.deep.equal(['stuck', 0, 1, 2, 3]);
    });
  });

  describe('partitions and lanes', () => {
    it('deal items round-robin by default', async () => {
      const { queue, batches, offer } = openQueue({ threads: 2 });
      offer(...range(4));
      await queue.flush();
      expect(batches.map(String)).to.deep.equal(['0,2', '1,3']);
    });

    it('keep a key together, and spread keys', async () => {
      for (const keyOf of [(n) => `user-${n}`, (n) => -n, (n) => n + 0.5]) {
        const { queue, batches, offer } = openQueue({ partitions: 8, partitionBy: keyOf });
        offer(...range(800), ...range(800));
        await queue.flush();
        expect(batches).to.have.length(8);
        for (const batch of batches) {
          expect(new Set(batch).size).to.equal(batch.length / 2);
          expect(batch.length).to.be.within(130, 270);
        }
      }
    });

    it("give partitionBy's faults to the caller, and accept nothing", async () => {
      const { queue } = openQueue({ partitions: 2, partitionBy: (item) => item.key });
      await failsWith(() => queue.offer({}), 'INVALID_OPTION', 'partitionBy');
      await failsWith(queue.put({}), 'INVALID_OPTION', 'partitionBy');
      expect(() => queue.offer(null)).to.throw(TypeError);
      expect(queue.stats()).to.include({ accepted: 0, dropped: 0 });
    });

    it('run as many calls at once as the fewer of them', async () => {
      for (const options of [
        { threads: 3, partitions: 8 },
        { threads: 8, partitions: 3 },
      ]) {
        const { calls, offer } = openQueue({ held: true, maxBatchSize: 1, ...options });
        offer(...range(50));
        await settle();
        expect(calls).to.have.length(3);
      }
    });

    it('serve ready partitions in turn, so a busy one starves none', async () => {
      const { queue, batches, offer } = openQueue({
        partitions: 2,
        partitionBy: firstLetter,
        maxBatchSize: 1,
      });
      offer('a1', 'a2', 'a3', 'b1');
      await queue.flush();
      expect(batches.flat()).to.deep.equal(['a1', 'b1', 'a2', 'a3']);
    });

    for (const [kind, consumer] of Object.entries({ synchronous() {}, async: nextTurn })) {
      it(`balance skewed keys over ${kind} lanes`, async () => {
        // Half of the items have one key, a quarter the next, and so on.
        const partitionBy = (item) => Math.clz32(item & -item);
        const { queue } = openQueue({ consumer, threads: 4, partitions: 16, partitionBy, maxBatchSize: 100 });
        for (let item = 1; item <= 20_000; item++) queue.offer(item);
        await queue.flush();
        const { lanes, consumed } = queue.stats();
        expect([lanes.length, consumed]).to.deep.equal([4, 20_000]);
        expect(Math.max(...lanes) / Math.min(...lanes)).to.be.at.most(1.15);
      });
    }
  });

  describe('flush', () => {
    it('resolves on an empty queue, and cuts no later linger short', async () => {
      fakeTimers();
      const { queue, batches, offer } = openQueue({ lingerMs: 100 });
      await queue.flush();
      offer(1);
      await settle();
      expect(batches).to.deep.equal([]);
    });

    it('cuts the linger short, and waits for the call to end', async () => {
      const clock = fakeTimers();
      const { queue, calls, offer } = openQueue({ held: true, lingerMs: 100, threads: 2 });
      offer(1, 2);
      const flushed = watch(queue.flush());
      await until(() => calls.length === 2);
      calls[0].end();
      await settle();
      expect([flushed.done, clock.countTimers()]).to.deep.equal([false, 0]);
      calls[1].end();
      await until(() => flushed.done);
    });

    it('does not wait for later items', async () => {
      const { queue, calls, offer } = openQueue({ held: true, maxBatchSize: 1 });
      offer('earlier');
      const first = queue.flush();
      offer('later');
      const second = watch(queue.flush());
      (await until(() => calls[0])).end();
      await first;
      await settle();
      expect(second.done).to.equal(false);
    });

    it('covers puts that are still waiting', async () => {
      fakeTimers();
      const { queue, batches } = openQueue({ bufferSize: 2, lingerMs: 100 });
      for (const item of range(7)) void queue.put(item);
      await queue.flush();
      expect(batches.flat()).to.deep.equal(range(7));
    });
  });

  describe('onIdle', () => {
    it('fires once each time the queue runs empty', async () => {
      const onIdle = sinon.spy();
      const { calls, offer } = openQueue({ held: true, threads: 2, onIdle });
      for (const round of [0, 1]) {
        offer(1, 2);
        await until(() => calls.length === 2);
        calls.pop().end();
        await settle();
        expect(onIdle.callCount).to.equal(round);
        calls.pop().end();
        await settle();
        expect(onIdle.callCount).to.equal(round + 1);
      }
    });

    it('does not fire while an item lingers', async () => {
      fakeTimers();
      const onIdle = sinon.spy();
      openQueue({ onIdle, lingerMs: 100, maxBatchSize: 2 }).offer(1, 2, 3);
      await settle();
      sinon.assert.notCalled(onIdle);
    });

    it('holds calls back until its promise ends', async () => {
      const idle = gate();
      const onIdle = sinon.stub().returns(idle.opened);
      const { batches, offer } = openQueue({ onIdle });
      offer(1);
      await until(() => onIdle.called);
      offer(2);
      await settle();
      const whileIdle = batches.length;
      idle.open();
      expect(whileIdle).to.equal(1);
      await until(() => batches.length === 2);
    });
  });

  describe('errors', () => {
    const error = new Error('boom');
    const failures = { throws: () => sinon.stub().throws(error), rejects: () => sinon.stub().rejects(error) };

    for (const [fails, failing] of Object.entries(failures)) {
      it(`go to onError with the batch when the consumer ${fails}, and the queue goes on`, async () => {
        const onError = sinon.spy();
        const { queue, logger, offer } = openQueue({ consumer: failing(), onError, maxBatchSize: 2 });
        offer(1, 2, 3);
        await queue.flush();
        expect(onError.args).to.deep.equal([
          [error, [1, 2]],
          [error, [3]],
        ]);
        expect(queue.stats()).to.include({ consumed: 3, failed: 3, batches: 2 });
        sinon.assert.notCalled(logger.error);
      });

      it(`are logged when onError or onIdle ${fails}`, async () => {
        const consumer = sinon.stub().throws(new Error('first'));
        const { queue, logger, offer } = openQueue({ consumer, onError: failing(), onIdle: failing() });
        offer(1);
        await queue.shutdown();
        const lines = logger.error.args.map(
          ([line, { message }]) => `${line.match(/\w+ threw/)}: ${message}`,
        );
        expect(lines).to.have.members(['consumer threw: first', 'onError threw: boom', 'onIdle threw: boom']);
      });
    }

    it('are logged without onError, with one prefix even through a logger that was checked before', async () => {
      const given = { error: sinon.spy() };
      const { queue, offer } = openQueue({
        consumer: failures.throws(),
        logger: checkLogger(given, 'logger'),
      });
      offer(1);
      await queue.flush();
      sinon.assert.calledOnceWithMatch(given.error, sinon.match(/^millrace: A BatchQueue/), error);
    });
  });
});
