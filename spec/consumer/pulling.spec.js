import { getEventListeners } from 'node:events';
import { expect } from 'chai';
import { Schema } from '../../lib/index.js';
import { embeddedStage } from '../support/embedded.js';
import { numbers, pull, queuedReaches, reconnected, texts } from '../support/stage.js';
import { failsWith, nextTurn, range, until } from '../support/waiting.js';

const WAITING = { timeoutMs: Infinity };

describe('pulling', () => {
  let stage, consumer;
  beforeEach(async () => {
    stage = await embeddedStage();
    consumer = await stage.subscribe();
  });
  const gathered = (count) =>
    until(() => consumer.stats().received === count && consumer.stats().queued === 0);

  it('ends a wait by timeout, abort or close, told apart without reading text', async () => {
    const controller = new AbortController();
    const reason = new Error('enough');
    const aborted = consumer.receive({ signal: controller.signal }).catch((error) => error);
    const closed = failsWith(consumer.receive(), 'CLOSED');
    expect(await consumer.receive({ timeoutMs: 5 })).to.equal(null);
    controller.abort(reason);
    expect(await aborted).to.equal(reason);
    await consumer.close();
    await closed;
    await failsWith(consumer.batchReceive(), 'CLOSED');
  });

  it('gives only what is queued when timeoutMs is 0', async () => {
    expect(await consumer.receive({ timeoutMs: 0 })).to.equal(null);
    await stage.publish(3);
    await queuedReaches(consumer, 3);
    expect((await consumer.receive({ timeoutMs: 0 })).text()).to.equal('0');
    expect(texts(await consumer.batchReceive({ timeoutMs: 0 }))).to.deep.equal(['1', '2']);
  });

  it('does not starve the socket when polled in a tight loop', async () => {
    const published = stage.publish(1);
    let message;
    while (!message) message = await consumer.receive({ timeoutMs: 0 });
    expect(message.id).to.equal((await published)[0]);
  });

  it('serves waiters in order, whatever their kind', async () => {
    const waiters = [
      consumer.receive(),
      consumer.batchReceive({ maxMessages: 2, ...WAITING }),
      consumer.receive(),
    ];
    await stage.publish(4);
    expect(texts((await Promise.all(waiters)).flat())).to.deep.equal(numbers(4));
  });

  it('takes nothing for a signal that is already aborted', async () => {
    await stage.publish(1);
    await queuedReaches(consumer, 1);
    const signal = AbortSignal.abort('too late');
    expect(await consumer.receive({ signal }).catch((reason) => reason)).to.equal('too late');
    expect(consumer.stats().queued).to.equal(1);
  });

  it('leaves no listener on a signal', async () => {
    const { signal } = new AbortController();
    const waiting = consumer.receive({ signal });
    await stage.publish(1);
    await waiting;
    await consumer.receive({ signal, timeoutMs: 1 });
    await consumer.batchReceive({ signal, timeoutMs: 1 });
    await Promise.allSettled([consumer.receive({ signal }), consumer.close()]);
    expect(getEventListeners(signal, 'abort')).to.deep.equal([]);
  });

  it('refuses to settle what is not its own message, and then settles none of the array', async () => {
    const other = await stage.subscribe({ subscription: 'other' });
    await stage.publish(1);
    const [own, foreign] = [await consumer.receive(), await other.receive()];
    await failsWith(() => consumer.acknowledge([own, foreign]), 'INVALID_OPTION', 'from this consumer');
    await failsWith(() => consumer.negativeAcknowledge(own.id), 'INVALID_OPTION', 'negativeAcknowledge()');
    await failsWith(() => consumer.acknowledgeCumulative(null), 'INVALID_OPTION');
    expect(consumer.stats()).to.include({ acked: 0, nacked: 0 });
    consumer.negativeAcknowledge([own], { delayMs: 0 });
    expect((await consumer.receive()).redeliveryCount).to.equal(1);
  });

  it('applies ackTimeoutMs from hand-over', async () => {
    const timed = await stage.subscribe({ subscription: 'timed', ackTimeoutMs: 10, nackDelayMs: 0 });
    await stage.publish(1);
    const [first, second] = await pull(timed, 2);
    expect([first.signal.aborted, second.id, second.redeliveryCount]).to.deep.equal([true, first.id, 1]);
  });

  describe('a batch', () => {
    it('is empty or short at its timeout', async () => {
      expect(await consumer.batchReceive({ timeoutMs: 1 })).to.deep.equal([]);
      await stage.publish(3);
      await queuedReaches(consumer, 3);
      expect(await consumer.batchReceive({ timeoutMs: 1 })).to.have.length(3);
    });

    it('stays within maxBytes, unless one message is larger', async () => {
      await stage.publish(['aaaa', 'bbbb', 'cccc', 'd'.repeat(50), 'e']);
      const next = async () =>
        texts(await consumer.batchReceive({ maxBytes: 10, ...WAITING })).map(([letter]) => letter);
      expect([await next(), await next(), await next()]).to.deep.equal([['a', 'b'], ['c'], ['d']]);
    });

    it('gives what it had gathered to the next waiter when aborted', async () => {
      const controller = new AbortController();
      const batch = consumer.batchReceive({ ...WAITING, signal: controller.signal }).catch(() => 'aborted');
      const behind = consumer.receive();
      await stage.publish(3);
      await gathered(3);
      controller.abort();
      expect([await batch, (await behind).text()]).to.deep.equal(['aborted', '0']);
      expect(consumer.stats()).to.include({ queued: 2, inHand: 1 });
    });

    it('does not keep a later waiter past its own timeout', async () => {
      const batch = failsWith(consumer.batchReceive(WAITING), 'CLOSED');
      await stage.publish(3);
      await gathered(3);
      expect(await consumer.receive({ timeoutMs: 1 })).to.equal(null);
      expect(await consumer.close()).to.include({ released: 3 });
      await batch;
    });

    it('is not handed out while paused', async () => {
      const batch = consumer.batchReceive({ maxMessages: 3, ...WAITING });
      await stage.publish(2);
      await gathered(2);
      consumer.pause();
      await stage.publish(['2']);
      await queuedReaches(consumer, 3);
      consumer.resume();
      expect(texts(await batch)).to.deep.equal(numbers(3));
    });

    const validating = (validate) => Schema.json({ '~standard': { version: 1, validate } });

    it('lets the event loop turn while a slow schema fills it', async () => {
      let decoded = 0;
      let turnedAfter;
      const schema = validating((value) => {
        if (decoded++ === 0) setImmediate(() => (turnedAfter = decoded));
        for (const end = performance.now() + 0.2; performance.now() < end;);
        return { value };
      });
      const slow = await stage.subscribe({ subscription: 'slow', schema });
      await stage.publish(200);
      await queuedReaches(slow, 200);
      expect(await slow.batchReceive({ maxMessages: 1000, timeoutMs: 0 })).to.have.length(200);
      expect(turnedAfter).to.be.below(100);
    });

    it('loses nothing when the schema aborts it and refuses a message', async () => {
      const controller = new AbortController();
      const schema = validating((value) =>
        value === 1 ? (controller.abort() ?? { issues: [] }) : { value },
      );
      const picky = await stage.subscribe({ subscription: 'picky', schema });
      const batch = picky.batchReceive({ ...WAITING, signal: controller.signal });
      await Promise.allSettled([batch, stage.publish(3)]);
      expect(texts(await pull(picky, 2))).to.deep.equal(['0', '2']);
      expect(picky.stats().nacked).to.equal(1);
    });

    it('holds no message twice after a reconnect', async () => {
      const batch = consumer.batchReceive({ maxMessages: 3, ...WAITING });
      await stage.publish(2);
      await gathered(2);
      stage.faults.dropConnections();
      await reconnected(consumer);
      await stage.publish(['2']);
      expect(texts(await batch)).to.deep.equal(numbers(3));
    });
  });

  describe('the iterator', () => {
    it('ends on close', async () => {
      await stage.publish(2);
      const seen = [];
      for await (const message of consumer) if (seen.push(message) === 2) void consumer.close();
      expect(seen).to.have.length(2);
    });

    it('leaves the consumer open on break, and takes nothing once returned', async () => {
      await stage.publish(1);
      for await (const message of consumer) if (message) break;
      const iterator = consumer[Symbol.asyncIterator]();
      const waiting = iterator[Symbol.asyncIterator]().next();
      await iterator.return();
      await stage.publish(['kept']);
      await queuedReaches(consumer, 1);
      expect([(await waiting).done, (await iterator.next()).done]).to.deep.equal([true, true]);
      expect((await consumer.receive()).text()).to.equal('kept');
    });

    it('shares the stream with another', async () => {
      const seen = [];
      const loops = range(2).map(async () => {
        for await (const message of consumer) {
          seen.push(message.text());
          await nextTurn();
        }
      });
      await stage.publish(50);
      await until(() => seen.length === 50);
      await Promise.all([consumer.close(), ...loops]);
      expect(seen).to.have.members(numbers(50));
    });
  });
});
