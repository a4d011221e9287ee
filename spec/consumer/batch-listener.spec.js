import { expect } from 'chai';
import fc from 'fast-check';
import { Schema, ThreadPolicy } from '../../lib/index.js';
import { record } from '../support/clients.js';
import { embeddedStage } from '../support/embedded.js';
import { numbers, queuedReaches, texts } from '../support/stage.js';
import { failsWith, gate, nextTurn, until } from '../support/waiting.js';

const NEVER = 3_600_000;

describe('a batch listener', () => {
  let stage, calls;
  beforeEach(async () => {
    stage = await embeddedStage();
    calls = [];
  });

  /** Records each call, and throws for a batch that holds a row for which `isBad` holds. */
  const recording =
    (isBad = () => false) =>
    async (messages) => {
      calls.push(texts(messages).join(' '));
      if (messages.some(isBad)) throw new Error('a bad row');
    };

  it('gets full batches from a backlog, even larger ones than the queue', async () => {
    await stage.publish(60, { key: (row) => `key-${row % 3}` });
    const batch = { maxMessages: 20, maxDelayMs: NEVER };
    await stage.subscribe({ batchListener: recording(), batch, receiverQueueSize: 8 });
    await stage.backlogReaches(0);
    expect(calls).to.deep.equal(
      [0, 20, 40].map((from) =>
        numbers(60)
          .slice(from, from + 20)
          .join(' '),
      ),
    );
  });

  it('ends a batch before maxBytes, and after maxDelayMs', async () => {
    await stage.publish(['aa', 'bb', 'cc', 'too large', 'd']);
    await stage.subscribe({ batchListener: recording(), batch: { maxBytes: 5, maxDelayMs: 20 } });
    await stage.backlogReaches(0);
    expect(calls).to.deep.equal(['aa bb', 'cc', 'too large', 'd']);
  });

  it('acks what the call left unsettled, whatever it did to the array', async () => {
    await stage.publish(3);
    const consumer = await stage.subscribe({
      nackDelayMs: NEVER,
      batch: { maxMessages: 3 },
      batchListener: (messages) => messages.splice(0)[1].nack(),
    });
    await stage.backlogReaches(1);
    expect(consumer.stats()).to.include({ acked: 2, nacked: 1 });
  });

  it('halves a failed batch until the bad row is alone, which alone uses up attempts', async () => {
    await stage.publish(8);
    const consumer = await stage.subscribe({
      batch: { maxMessages: 8 },
      retry: { maxAttempts: 2, minDelayMs: 50 },
      deadLetter: {},
      batchListener: recording((row) => row.text() === '2'),
    });
    const dead = record(consumer, 'deadLetter');
    await stage.backlogReaches(0);
    expect(calls.slice(0, 5)).to.deep.equal(['0 1 2 3 4 5 6 7', '0 1 2 3', '0 1', '2 3', '2']);
    expect(calls.slice(5)).to.have.members(['3', '4 5 6 7', '2']);
    expect(texts(dead)).to.deep.equal(['2']);
  });

  it('holds later rows of the key behind one that fails alone, and lets other keys go on', async () => {
    await stage.publish(['a1', 'b1', 'a2', 'b2'], { key: ([key]) => key });
    const consumer = await stage.subscribe({
      batch: { maxMessages: 4 },
      retry: { minDelayMs: NEVER },
      batchListener: recording((row) => row.text() === 'a1'),
    });
    await stage.backlogReaches(2);
    expect(calls).to.deep.equal(['a1 b1 a2 b2', 'a1 b1', 'a1', 'b1', 'b2']);
    expect(await consumer.close()).to.include({ released: 2, abandoned: 0 });
  });

  it('starts no batch while paused or closing, and hands the gathered back', async () => {
    const consumer = await stage.subscribe({ batchListener: recording(), batch: { maxDelayMs: NEVER } });
    await stage.publish(5);
    await until(() => consumer.stats().received === 5 && consumer.stats().queued === 0);
    expect(consumer.health().status).to.equal('working');
    consumer.pause();
    await stage.publish(200);
    await queuedReaches(consumer, 200);
    expect(await consumer.close()).to.include({ released: 205 });
    expect(calls).to.deep.equal([]);
  });

  it('times out each message of a call that hangs', async () => {
    await stage.publish(2);
    const call = gate();
    const signals = [];
    const consumer = await stage.subscribe({
      ackTimeoutMs: 10,
      nackDelayMs: NEVER,
      batch: { maxMessages: 2 },
      batchListener: (messages) => (signals.push(...messages.map(({ signal }) => signal)), call.opened),
    });
    await until(() => consumer.stats().nacked === 2);
    expect(signals.map(({ aborted }) => aborted)).to.deep.equal([true, true]);
    call.open();
  });

  it('refuses options that contradict it', async () => {
    const batchListener = recording();
    for (const [options, text] of [
      [{ batchListener, listener() {} }, 'not both'],
      [{ batch: {}, listener() {} }, 'batch needs batchListener'],
      [{ batchListener, interceptors: [() => undefined] }, 'interceptors'],
      [{ batchListener, concurrency: ThreadPolicy.fixed(1) }, 'event loop'],
      [{ batchListener, batch: { maxMessages: 0 } }, 'batch.maxMessages'],
    ])
      await failsWith(stage.subscribe(options), 'INVALID_OPTION', text);
  });

  it('stores every good row once and in key order, through bad rows, bad payloads and reconnects', async () => {
    const row = fc.record({
      key: fc.constantFrom('a', 'b', 'c', 'd', undefined),
      kind: fc.constantFrom('good', 'good', 'good', 'good', 'good', 'bad', 'unreadable', 'flaky'),
    });
    const run = fc.record({
      rows: fc.array(row, { minLength: 1, maxLength: 60, size: 'max' }),
      concurrency: fc.integer({ min: 1, max: 4 }),
      maxMessages: fc.integer({ min: 1, max: 16 }),
      receiverQueueSize: fc.integer({ min: 1, max: 40 }),
      cutAtCall: fc.option(fc.nat(10), { freq: 2 }),
    });
    let topics = 0;
    const property = fc.asyncProperty(run, async ({ rows, maxMessages, cutAtCall, ...options }) => {
      const topic = `rows-${++topics}`;
      const payloads = rows.map(({ kind }, at) => (kind === 'unreadable' ? '{' : String(at)));
      await stage.publish(payloads, { topic, key: (_, at) => rows[at].key });
      const [stored, running, stumbled] = [[], new Set(), new Set()];
      let callCount = 0;
      let overlaps = 0;
      const consumer = await stage.subscribe({
        ...options,
        topic,
        schema: Schema.json(),
        batch: { maxMessages, maxDelayMs: 1 },
        retry: { maxAttempts: 2, minDelayMs: 1 },
        deadLetter: {},
        async batchListener(messages) {
          const keys = new Set(messages.flatMap(({ key }) => key ?? []));
          for (const key of keys) running.has(key) ? overlaps++ : running.add(key);
          if (callCount++ === cutAtCall) stage.faults.dropConnections();
          await nextTurn();
          for (const key of keys) running.delete(key);
          const values = messages.map(({ value }) => value);
          const flaky = values.filter((at) => rows[at].kind === 'flaky' && !stumbled.has(at));
          for (const at of flaky) stumbled.add(at);
          if (flaky.length > 0 || values.some((at) => rows[at].kind === 'bad')) throw new Error('no');
          stored.push(...values);
        },
      });
      await stage.backlogReaches(0, 'work', topic);
      await consumer.close();

      const good = rows.flatMap(({ kind }, at) => (kind === 'good' || kind === 'flaky' ? [at] : []));
      const firstTimes = cutAtCall === null ? stored : [...new Set(stored)];
      expect(firstTimes).to.have.members(good);
      expect(overlaps).to.equal(0);
      for (const key of 'abcd') {
        const ofKey = (list) => list.filter((at) => rows[at].key === key);
        expect(ofKey(firstTimes)).to.deep.equal(ofKey(good));
      }
    });
    await fc.assert(property, { seed: 13, numRuns: 40, endOnFailure: true });
  }).timeout(60_000);
});
