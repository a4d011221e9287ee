import { expect } from 'chai';
import sinon from 'sinon';
import { record } from '../support/clients.js';
import { embeddedStage } from '../support/embedded.js';
import { runProgram } from '../support/programs.js';
import { pull, queuedReaches, texts } from '../support/stage.js';
import { failsWith, gate, nextTurn, until } from '../support/waiting.js';

const forever = () => new Promise(() => undefined);

describe('closing a consumer', () => {
  let stage;
  beforeEach(async () => (stage = await embeddedStage()));

  it("gives every caller the same completion, under the first caller's options", async () => {
    const consumer = await stage.subscribe({ listener: forever });
    const states = record(consumer, 'state');
    consumer.on('state', () => void consumer.close());
    await stage.publish(3);
    await queuedReaches(consumer, 2);
    const first = consumer.close({ timeoutMs: 10 });
    expect([consumer.close({ timeoutMs: Infinity }), consumer.closed]).to.have.ordered.members([
      first,
      first,
    ]);
    expect(await first).to.deep.equal({ released: 2, abandoned: 1, unconfirmedAcks: 0 });
    expect(states).to.deep.equal(['closing', 'closed']);
  });

  it('aborts the signal of a call that it abandons, and counts its late ack as lost', async () => {
    const call = gate();
    let signal;
    const consumer = await stage.subscribe({
      listener: (message) => (signal = message.signal) && call.opened,
    });
    const warnings = record(consumer, 'warning');
    await stage.publish(1);
    await until(() => signal);
    await consumer.close({ timeoutMs: 0 });
    expect(signal.reason.code).to.equal('CLOSED');
    call.open();
    await until(() => consumer.stats().running === 0);
    expect([consumer.stats().lostAcks, warnings.length, await stage.backlog()]).to.deep.equal([1, 1, 1]);
  });

  it('ends within timeoutMs and a second, though the call never returns and the broker is silent', async () => {
    const consumer = await stage.subscribe({
      concurrency: 2,
      listener: (message) => message.ack() ?? forever(),
    });
    consumer.pause();
    await stage.publish(3);
    await queuedReaches(consumer, 3);
    stage.faults.stallConnections();
    const clock = sinon.useFakeTimers({ toFake: ['setTimeout', 'performance'] });
    consumer.resume();
    await until(() => consumer.stats().running === 2);
    let result;
    void consumer.close({ timeoutMs: 5000 }).then((closed) => (result = closed));
    await clock.tickAsync(4999);
    expect(result).to.equal(undefined);
    await clock.tickAsync(1001);
    expect(result).to.deep.equal({ released: 1, abandoned: 2, unconfirmedAcks: 2 });
  });

  for (const broker of ['answering', 'unreachable']) {
    it(`lets the process exit though a call never returns, with the broker ${broker}`, async () => {
      await stage.publish(2);
      const { proxy } = await stage.throughProxy();
      const ran = runProgram(new URL('fixtures/stuck-listener.js', import.meta.url), proxy.url, broker);
      if (broker === 'unreachable') {
        await until(() => stage.broker.stats('orders', 'work')?.unacked === 2);
        await stage.backlogReaches(1);
        proxy.mode = 'hang';
        proxy.cut();
      }
      const { code, lines } = await ran;
      expect([code, JSON.parse(lines[0]).abandoned]).to.deep.equal([0, 1]);
    });
  }

  it('releases a call that throws meanwhile and a waiting retry, as no failed delivery', async () => {
    const call = gate();
    const consumer = await stage.subscribe({
      concurrency: 2,
      retry: { maxAttempts: 2, minDelayMs: 3_600_000 },
      deadLetter: {},
      async listener(message) {
        if (message.text() === '1') await call.opened;
        throw new Error('no');
      },
    });
    const failures = record(consumer, 'listenerError');
    await stage.publish(2);
    await until(() => failures.length === 1 && consumer.stats().running === 1);
    const closed = consumer.close({ waitForUnsettled: true });
    call.open();
    expect(await closed).to.deep.equal({ released: 2, abandoned: 0, unconfirmedAcks: 0 });
    const again = await pull(await stage.subscribe(), 2);
    expect(again.map((message) => `${message.text()}/${message.redeliveryCount}`)).to.deep.equal([
      '0/0',
      '1/0',
    ]);
  });

  it('waits for pulled messages with waitForUnsettled, and abandons those left', async () => {
    const consumer = await stage.subscribe();
    await stage.publish(3);
    const [first, second] = await pull(consumer, 2);
    const clock = sinon.useFakeTimers({ toFake: ['setTimeout'] });
    const closed = consumer.close({ waitForUnsettled: true, timeoutMs: 1000 });
    await nextTurn();
    first.ack();
    clock.tick(1000);
    expect(await closed).to.deep.equal({ released: 1, abandoned: 1, unconfirmedAcks: 0 });
    expect([first.signal.aborted, second.signal.aborted, await stage.backlog()]).to.deep.equal([
      false,
      true,
      2,
    ]);
  });

  it('takes the acks of a large batch that come right after it began', async () => {
    const consumer = await stage.subscribe();
    await stage.publish(20_000);
    const batch = await consumer.batchReceive({ maxMessages: 20_000, timeoutMs: Infinity });
    const closed = consumer.close({ timeoutMs: 2 ** 31 - 1 });
    consumer.acknowledge(batch);
    expect(await closed).to.deep.equal({ released: 0, abandoned: 0, unconfirmedAcks: 0 });
    expect(await stage.backlog()).to.equal(0);
  });

  it('counts acks that come afterwards as lost, and warns once, naming waitForUnsettled', async () => {
    const consumer = await stage.subscribe();
    const warnings = record(consumer, 'warning');
    await stage.publish(2);
    const messages = await pull(consumer, 2);
    await consumer.close();
    consumer.acknowledge([...messages, ...messages]);
    expect(consumer.stats()).to.include({ lostAcks: 2, acked: 0 });
    expect(warnings).to.have.length(1);
    expect(warnings[0].message).to.include('waitForUnsettled');
    await failsWith(consumer.flush(), 'CONNECTION_FAILED');
  });

  it('may be begun by the listener, which then gets no more calls', async () => {
    await stage.publish(5);
    const consumer = await stage.subscribe({ listener: (_message, self) => void self.close() });
    expect(await consumer.closed).to.deep.equal({ released: 4, abandoned: 0, unconfirmedAcks: 0 });
    expect(await stage.backlog()).to.equal(4);
  });

  it('logs nothing when a listener begins it with another drain already asked for', async () => {
    await stage.publish(1);
    const consumer = await stage.subscribe({
      listener(_message, self) {
        self.resume();
        void self.close();
      },
    });
    await consumer.closed;
    expect(stage.logger.lines.filter(({ level }) => level !== 'debug')).to.deep.equal([]);
  });

  it('reports acks lost in an outage that still lasts, and stops reconnecting', async () => {
    const { proxy, subscribe } = await stage.throughProxy();
    const consumer = await subscribe();
    await stage.publish(1);
    const [message] = await pull(consumer, 1);
    proxy.mode = 'refuse';
    proxy.cut();
    await until(() => consumer.state === 'reconnecting');
    message.ack();
    await until(() => consumer.stats().lostAcks === 1);
    expect(await consumer.close()).to.deep.equal({ released: 0, abandoned: 0, unconfirmedAcks: 1 });
  });

  it('hands back nacks that the client was holding', async () => {
    const consumer = await stage.subscribe({ subscriptionMode: 'NonDurable' });
    await stage.publish(1);
    (await consumer.receive()).nack();
    expect(await consumer.close()).to.include({ released: 1 });
  });

  it('is what await using does', async () => {
    const consumer = await stage.subscribe();
    await consumer[Symbol.asyncDispose]();
    expect(consumer.state).to.equal('closed');
    await failsWith(consumer.seek('Earliest'), 'CLOSED');
    await failsWith(consumer.unsubscribe(), 'CLOSED');
  });

  it('by unsubscribe rejects, and keeps the subscription, while another consumer has it', async () => {
    const leaver = await stage.subscribe();
    await stage.publish(1);
    await queuedReaches(leaver, 1);
    const stayer = await stage.subscribe();
    await failsWith(leaver.unsubscribe(), 'SUBSCRIPTION_BUSY');
    expect(leaver.state).to.equal('closed');
    expect(texts(await pull(stayer, 1))).to.deep.equal(['0']);
  });

  it('by unsubscribe waits for a reconnect, and stays open if none comes', async () => {
    const { proxy, subscribe } = await stage.throughProxy({ connectTimeoutMs: 5000 });
    const consumer = await subscribe();
    proxy.mode = 'refuse';
    proxy.cut();
    await until(() => consumer.state === 'reconnecting');
    const clock = sinon.useFakeTimers({ toFake: ['setTimeout'] });
    const refused = failsWith(consumer.unsubscribe(), 'TIMEOUT');
    clock.tick(5000);
    clock.restore();
    await refused;
    proxy.mode = 'pass';
    await consumer.unsubscribe();
    expect(await stage.backlog()).to.equal(undefined);
  });
});
