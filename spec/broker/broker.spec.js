import { execFile } from 'node:child_process';
import { inspect, promisify } from 'node:util';
import { expect } from 'chai';
import { startBroker } from '../../lib/broker/index.js';
import { openClient, record } from '../support/clients.js';
import { pull, reconnected, texts } from '../support/stage.js';
import { failsWith, range, until } from '../support/waiting.js';
import { brokerFor, RawClient } from './raw-client.js';

describe('startBroker', () => {
  it('listens on a free port of loopback, and frees it when disposed of', async () => {
    const broker = await startBroker();
    const port = Number(new URL(broker.url).port);
    expect(broker.url).to.equal(`ws://127.0.0.1:${port}`);
    await failsWith(startBroker({ port }), 'CONNECTION_FAILED', `port ${port}`);
    const client = await RawClient.consumer(broker);
    await broker[Symbol.asyncDispose]();
    await client.closed;
    expect(broker.close()).to.equal(broker.close());
    expect(broker.stats('t', 's')).to.equal(undefined);
    expect((await brokerFor({ port })).url).to.equal(broker.url);
  });

  it('refuses a wrong option by name, and shows no token', async () => {
    const wrong = {
      'did you mean maxBytes': { maxByte: 1 },
      port: { port: 70_000 },
      host: { host: '' },
      token: { token: 'hunter2\n' },
      maxMessageBytes: { maxMessageBytes: 2 ** 30 },
      'allowedOrigins must': { allowedOrigins: 'https://example.com' },
      'allowedOrigins[0]': { allowedOrigins: ['*'] },
      'allowedOrigins[1]': { allowedOrigins: ['https://example.com', 'https://example.com/page'] },
    };
    for (const [named, options] of Object.entries(wrong)) {
      expect((await failsWith(startBroker(options), 'INVALID_OPTION', named)).message).to.not.include(
        'hunter2',
      );
    }
    const broker = await brokerFor({ token: 'hunter2' });
    expect(inspect(broker, { depth: 9, showHidden: true })).to.not.include('hunter2');
    await failsWith(() => broker.stats('t'), 'INVALID_OPTION', 'subscription');
  });

  it('lets the process end once closed, whatever it was waiting for', async () => {
    const script = `
      import { connect } from 'node:net';
      import { startBroker } from './lib/broker/index.ts';
      import { RawClient } from './spec/broker/raw-client.js';
      const broker = await startBroker();
      connect(new URL(broker.url).port, '127.0.0.1').on('error', () => {}).resume();
      await (await RawClient.producer(broker)).publish(['a']);
      await (await RawClient.consumer(broker, { credit: 1 })).ask('nack', [0, 3_600_000]);
      await RawClient.connect(broker);
      broker.faults.stallConnections();
      await broker.close();
      console.log(process.getActiveResourcesInfo().includes('Timeout'));`;
    const flags = ['--conditions=millrace-source', '--import=./spec/support/register-typescript.js'];
    const run = promisify(execFile)(process.execPath, [...flags, '--input-type=module', '-e', script]);
    expect((await run).stdout).to.equal('false\n');
  });

  it('lets go of messages that it evicted', async () => {
    const broker = await brokerFor({ maxBytes: 1_000_000 });
    const producer = await RawClient.producer(broker);
    const consumer = await RawClient.consumer(broker, { type: 'KeyShared', credit: 1e9 });
    consumer.socket.removeAllListeners('message');
    const heapAfter = async (from, to) => {
      for (let round = from; round < to; round++) {
        await producer.publish(range(2000).map((index) => ['m', `${round}-${index}`]));
        await until(() => broker.stats('t', 's').unacked === 2000, { everyMs: 0 });
        void consumer.ask('ack', [round * 2000, 2000]).catch(() => undefined);
        await until(() => broker.stats('t', 's').backlog === 0, { everyMs: 0 });
      }
      globalThis.gc();
      return process.memoryUsage().heapUsed;
    };
    const before = await heapAfter(0, 3);
    // Keeping these 24,000 would take 5 MB.
    expect((await heapAfter(3, 15)) - before).to.be.below(1_500_000);
  });
});

describe("the broker's faults", () => {
  let broker, client, producer;
  const subscribe = (options, on = client) => on.subscribe({ topic: 't', subscription: 's', ...options });
  beforeEach(async () => {
    broker = await brokerFor();
    client = openClient({ url: broker.url });
    producer = await client.createProducer({ topic: 't' });
  });

  it('drop every connection, so that unsettled messages return', async () => {
    const consumer = await subscribe();
    await producer.send('a');
    await pull(consumer, 1);
    broker.faults.dropConnections();
    expect(broker.stats('t', 's')).to.deep.equal({ backlog: 1, unacked: 0, consumers: 0 });
    expect((await pull(consumer, 1))[0].redeliveryCount).to.equal(1);
  });

  for (const ending of ['resumeConnections', 'clear']) {
    it(`stall the current connections both ways, until ${ending}()`, async () => {
      const stalled = await RawClient.consumer(broker, { credit: 1 });
      broker.faults.stallConnections();
      broker.faults.stallConnections();
      const sent = producer.send('held up');
      const fresh = await RawClient.producer(broker);
      await fresh.publish(['a']);
      await fresh.sync();
      await fresh.sync();
      expect([stalled.texts, stalled.isOpen, broker.stats('t', 's').backlog]).to.deep.equal([[], true, 1]);
      broker.faults[ending]();
      await sent;
      expect((await stalled.grant(1)).texts).to.deep.equal(['a', 'held up']);
    });
  }

  it('stall so that an Exclusive consumer notices, comes back and loses nothing', async () => {
    const watchful = openClient({ url: broker.url, keepAliveMs: 150 });
    const consumer = await subscribe({ subscriptionType: 'Exclusive' }, watchful);
    broker.faults.stallConnections();
    await (await RawClient.producer(broker)).publish(['a']);
    expect(texts(await pull(consumer, 1))).to.deep.equal(['a']);
    expect(consumer.stats().reconnects).to.be.at.least(1);
  });

  for (const ending of ['acceptConnections', 'clear']) {
    it(`refuse new connections, until ${ending}()`, async () => {
      const consumer = await subscribe();
      const warnings = record(consumer, 'warning');
      broker.faults.refuseConnections();
      await failsWith(subscribe(), 'CONNECTION_FAILED', '503');
      await producer.send('the current ones go on');
      broker.faults.dropConnections();
      await until(() => warnings.length >= 3);
      expect(consumer.state).to.equal('reconnecting');
      broker.faults[ending]();
      await reconnected(consumer);
    });
  }

  it('fail the next publishes, or all, of one topic or any', async () => {
    const other = await client.createProducer({ topic: 'u' });
    const outcomes = async (to, count) =>
      (await Promise.allSettled(range(count).map(() => to.send('m')))).map(
        ({ status }) => status === 'fulfilled',
      );
    broker.faults.failPublishes({ count: 2, topic: 't' });
    expect(await outcomes(other, 1)).to.deep.equal([true]);
    expect(await outcomes(producer, 3)).to.deep.equal([false, false, true]);
    broker.faults.failPublishes();
    expect([await outcomes(producer, 2), await outcomes(other, 1)]).to.deep.equal([[false, false], [false]]);
    await failsWith(producer.send('m'), 'CONNECTION_FAILED', 'failPublishes');
    broker.faults.clear();
    expect(await outcomes(producer, 1)).to.deep.equal([true]);
    await failsWith(() => broker.faults.failPublishes(3), 'INVALID_OPTION', 'count');
  });
});
