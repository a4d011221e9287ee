import { fork } from 'node:child_process';
import { once } from 'node:events';
import { expect } from 'chai';
import { openClient } from '../support/clients.js';
import { embeddedStage } from '../support/embedded.js';
import { numbers, pull } from '../support/stage.js';
import { until } from '../support/waiting.js';
import { brokerFor, RawClient } from './raw-client.js';

const MiB = 1024 * 1024;
const block = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);

describe('a broker in another process, with a call that blocks the event loop', () => {
  const keepAliveMs = 200;
  let child, url;
  before(async () => {
    child = fork(new URL('fixtures/broker-process.js', import.meta.url));
    [url] = await once(child, 'message');
  });
  after(() => child.disconnect());

  /** Runs 20 messages, of which one blocks whenever it runs, and gives how often that was. */
  async function drain(topic) {
    const producer = await openClient({ url }).createProducer({ topic });
    await Promise.all(numbers(20).map((text) => producer.send(text)));
    let blocked = 0;
    await openClient({ url, keepAliveMs }).subscribe({
      topic,
      subscription: 's',
      initialPosition: 'Earliest',
      listener(message) {
        if (message.text() !== '5') return;
        blocked++;
        block(4 * keepAliveMs);
      },
    });
    await until(async () => {
      child.send([topic, 's']);
      return (await once(child, 'message'))[0].backlog === 0;
    });
    return blocked;
  }

  it('keeps a consumer that has no rival, so that nothing runs twice', async () => {
    expect(await drain('alone')).to.equal(1);
  });

  it('waits longer for a message that has silenced a consumer before, so that all are acked', async () => {
    await RawClient.consumer({ url }, { topics: ['contested'] });
    expect(await drain('contested')).to.be.within(1, 3);
  });
});

describe('the broker, with a consumer that has fallen silent', () => {
  async function silentConsumer(broker, type) {
    await (await RawClient.producer(broker)).publish(['a']);
    const silent = await RawClient.consumer(broker, { type, keepAliveMs: 200, credit: 1, autoPong: false });
    silent.pings = 0;
    silent.socket.on('ping', () => silent.pings++);
    return silent;
  }

  it('gives its messages to a rival at the first missed ping', async () => {
    const broker = await brokerFor();
    const silent = await silentConsumer(broker, 'Shared');
    const rival = await RawClient.consumer(broker, { credit: 1 });
    await until(() => rival.texts.length === 1);
    expect(silent.pings).to.be.at.most(2);
  });

  it('lets a newcomer take its Exclusive subscription', async () => {
    const broker = await brokerFor();
    const silent = await silentConsumer(broker, 'Exclusive');
    await until(() => silent.pings >= 2);
    expect((await RawClient.consumer(broker, { type: 'Exclusive', credit: 1 })).texts).to.deep.equal(['a']);
  });
});

describe('the native protocol, on a link that takes five keep-alive intervals for one message', () => {
  const keepAliveMs = 500;
  const payload = Buffer.alloc(2.5 * MiB);

  it('keeps a consumer that only listens, though a rival waits', async () => {
    const stage = await embeddedStage();
    const { proxy, subscribe } = await stage.throughProxy({ keepAliveMs });
    const consumer = await subscribe();
    await RawClient.consumer(stage.broker, { topics: [stage.topic], name: 'work' });
    proxy.throttle(MiB, 'down');
    await stage.publish([payload]);
    const [{ data, redeliveryCount }] = await pull(consumer, 1);
    expect([data.length, redeliveryCount, proxy.dials]).to.deep.equal([payload.length, 0, 1]);
  });

  it('keeps a producer that only writes', async () => {
    const stage = await embeddedStage();
    const { proxy, client } = await stage.throughProxy({ keepAliveMs });
    const producer = await client.createProducer({ topic: stage.topic });
    const { dials } = proxy;
    proxy.throttle(MiB, 'up');
    expect(await producer.send(payload)).to.match(/-1$/);
    expect(proxy.dials).to.equal(dials);
  });
});
