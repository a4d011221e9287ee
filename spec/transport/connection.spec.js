import { once } from 'node:events';
import { createServer } from 'node:net';
import { expect } from 'chai';
import sinon from 'sinon';
import { startBroker } from '../../lib/broker/index.js';
import { afterSpec } from '../support/cleanup.js';
import { record } from '../support/clients.js';
import { embeddedStage } from '../support/embedded.js';
import { startProxy } from '../support/proxy.js';
import { pull, reconnected, texts } from '../support/stage.js';
import { failsWith, nextTurn, until } from '../support/waiting.js';

describe('a connection', () => {
  let stage;
  beforeEach(async () => (stage = await embeddedStage()));

  /** Leads the proxy to a new broker with this token, as when credentials are rotated. */
  async function rotate(proxy, token) {
    const broker = await startBroker({ token });
    afterSpec(() => broker.close());
    proxy.retarget(broker.url);
    proxy.cut();
    return broker;
  }

  it('is given up within twice keepAliveMs of silence, and not before its probe has had time', async () => {
    const { proxy, subscribe } = await stage.throughProxy({ keepAliveMs: 10_000 });
    const clock = sinon.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'performance'] });
    const consumer = await subscribe();
    proxy.swallow();
    await clock.tickAsync(15_000);
    await nextTurn();
    expect(consumer.state).to.equal('ready');
    await clock.tickAsync(5000);
    await nextTurn();
    expect(consumer.state).to.equal('reconnecting');
    await consumer.close();
  });

  it('comes back after a hung handshake and twenty refusals', async () => {
    const { proxy, subscribe } = await stage.throughProxy({
      connectTimeoutMs: 500,
      reconnect: { maxDelayMs: 2 },
    });
    const consumer = await subscribe();
    const warnings = record(consumer, 'warning');
    proxy.mode = 'hang';
    proxy.cut();
    await until(() => proxy.dials === 2);
    proxy.mode = 'refuse';
    await until(() => proxy.dials >= 22);
    proxy.mode = 'pass';
    await stage.publish(1);
    expect(texts(await pull(consumer, 1))).to.deep.equal(['0']);
    expect(warnings[1].code).to.equal('TIMEOUT');
  });

  it('times its first attempt out, token function included', async () => {
    const client = stage.connect({ connectTimeoutMs: 10, token: () => new Promise(() => undefined) });
    await failsWith(client.createProducer({ topic: 't' }), 'TIMEOUT', 'connectTimeoutMs');
  });

  it('says so when the port has no TLS, or no WebSocket', async () => {
    const plain = stage.connect({ url: stage.broker.url.replace('ws:', 'wss:') });
    await failsWith(plain.createProducer({ topic: 't' }), 'CONNECTION_FAILED', 'use ws://');
    const server = createServer((socket) => socket.resume().end('INFO {}\r\n'));
    await once(server.listen(0, '127.0.0.1'), 'listening');
    afterSpec(() => server.close());
    const raw = stage.connect({ url: `ws://127.0.0.1:${server.address().port}` });
    await failsWith(raw.createProducer({ topic: 't' }), 'CONNECTION_FAILED', 'websocket block');
  });

  it('tries several URLs in turn, at first and on each loss', async () => {
    const [first, second] = [await startProxy(stage.broker.url), await startProxy(stage.broker.url)];
    first.mode = 'refuse';
    const consumer = await stage
      .connect({ url: [first.url, new URL(second.url)] })
      .subscribe({ topic: 't', subscription: 's' });
    expect([first.open, second.open]).to.deep.equal([0, 1]);
    first.mode = 'pass';
    second.cut();
    await reconnected(consumer);
    expect([first.open, second.open]).to.deep.equal([1, 0]);
  });

  it('asks for a fresh token at each dial, and outlasts a stale one and a provider that fails', async () => {
    const answers = [
      'first-token-123',
      new Error('vault is down'),
      '',
      'first-token-123',
      'second-token-456',
    ];
    const token = async () => {
      const answer = answers.length > 1 ? answers.shift() : answers[0];
      if (answer instanceof Error) throw answer;
      return answer;
    };
    const { proxy, subscribe } = await stage.throughProxy({ token });
    const consumer = await subscribe();
    const broker = await rotate(proxy, 'second-token-456');
    await reconnected(consumer);
    await (
      await stage.connect({ url: broker.url, token }).createProducer({ topic: stage.topic })
    ).send('kept');
    expect(texts(await pull(consumer, 1))).to.deep.equal(['kept']);
    const log = JSON.stringify(stage.logger.lines);
    expect(log)
      .to.include('vault is down')
      .and.not.match(/first-token|second-token/);
  });

  it('closes for good, with one error, when a fixed token is refused', async () => {
    const { proxy, subscribe, client } = await stage.throughProxy({ token: 'old-token' });
    const [consumer, unheard] = [await subscribe(), await subscribe()];
    const producer = await client.createProducer({ topic: 't' });
    const errors = record(consumer, 'error');
    const waiting = failsWith(consumer.receive(), 'CLOSED');
    const iterating = failsWith(consumer[Symbol.asyncIterator]().next(), 'AUTH_FAILED');
    await rotate(proxy, 'new-token');
    await failsWith(producer.send('x'), 'AUTH_FAILED');
    const { error } = await consumer.closed;
    expect(errors).to.have.ordered.members([error]);
    expect([(await waiting).cause, await iterating]).to.have.ordered.members([error, error]);
    await failsWith(producer.send('y'), 'CLOSED');
    await unheard.closed;
    expect(stage.logger.lines.filter(({ level }) => level === 'error')).to.have.length(2);
  });

  it('keeps heap, timers and sockets flat over 5,000 refused dials', async function () {
    this.timeout(60_000);
    const { proxy, subscribe } = await stage.throughProxy({
      reconnect: { maxDelayMs: 0 },
      logger: { debug() {}, warn() {} },
    });
    // Ten consumers share the dials, so that the spec does not wait for 5,000 timers in a row.
    await Promise.all(Array.from({ length: 10 }, () => subscribe()));
    const sampleAt = async (dials) => {
      await until(() => proxy.dials >= dials, { timeoutMs: 55_000, everyMs: 20 });
      globalThis.gc();
      return { heap: process.memoryUsage().heapUsed, resources: process.getActiveResourcesInfo().length };
    };
    proxy.mode = 'refuse';
    proxy.cut();
    const [early, late] = [await sampleAt(1000), await sampleAt(5000)];
    // A leak of one error, link or socket a dial would be several megabytes.
    expect(late.heap - early.heap).to.be.below(1_000_000);
    expect(late.resources - early.resources).to.be.below(40);
  });
});
