import { expect } from 'chai';
import { embeddedStage } from '../support/embedded.js';
import { pull, reconnected } from '../support/stage.js';
import { range, until } from '../support/waiting.js';

const KIB = 1024;
const block = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);

describe('a slow link or a busy process', () => {
  let stage;
  beforeEach(async () => (stage = await embeddedStage()));

  it('times out no send that only waits behind others', async () => {
    const { proxy, client } = await stage.throughProxy();
    const producer = await client.createProducer({ topic: stage.topic, sendTimeoutMs: 1500 });
    proxy.throttle(2048 * KIB, 'up');
    const ids = await Promise.all(range(50).map(() => producer.send(Buffer.alloc(100 * KIB))));
    expect(new Set(ids).size).to.equal(50);
  });

  it('never writes a send that timed out before it was written', async () => {
    await stage.subscribe({ receiverQueueSize: 1 });
    const { proxy, client } = await stage.throughProxy();
    const producer = await client.createProducer({ topic: stage.topic, sendTimeoutMs: 300 });
    proxy.throttle(1, 'up');
    const outcomes = await Promise.allSettled(range(60).map(() => producer.send(Buffer.alloc(1024 * KIB))));
    expect(outcomes.map(({ reason }) => reason?.code)).to.deep.equal(Array(60).fill('TIMEOUT'));
    proxy.throttle(Infinity);
    await until(() => producer.send('last').catch(() => false));
    expect(await stage.backlog()).to.be.below(20);
  });

  it('does not take a frame that is still arriving for silence', async () => {
    await stage.publish([Buffer.alloc(1536 * KIB)]);
    const { proxy, subscribe } = await stage.throughProxy({ keepAliveMs: 400 });
    proxy.throttle(1024 * KIB, 'down');
    const consumer = await subscribe();
    await pull(consumer, 1);
    expect(consumer.stats().reconnects).to.equal(0);
  });

  it('does not count time in which the event loop was blocked against connecting', async () => {
    const { proxy, subscribe } = await stage.throughProxy({ connectTimeoutMs: 500 });
    const consumer = await subscribe();
    let turn;
    const hog = () => (block(130), (turn = setImmediate(hog)));
    proxy.cut();
    hog();
    try {
      await reconnected(consumer);
    } finally {
      clearImmediate(turn);
    }
    expect(proxy.dials).to.equal(2);
  });

  it('does not count it against a send', async () => {
    const producer = await stage.client.createProducer({ topic: stage.topic, sendTimeoutMs: 500 });
    const sent = producer.send('x');
    block(600);
    expect(await sent).to.be.a('string');
  });
});
