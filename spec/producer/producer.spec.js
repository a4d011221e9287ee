import { expect } from 'chai';
import { Schema } from '../../lib/index.js';
import { embeddedStage } from '../support/embedded.js';
import { numbers, pull, texts } from '../support/stage.js';
import { failsWith, nextTurn, until } from '../support/waiting.js';

describe('a producer', () => {
  let stage;
  beforeEach(async () => (stage = await embeddedStage()));
  const producerWith = (options) => stage.client.createProducer({ topic: stage.topic, ...options });

  it('sends what it was given at the call, whatever changes afterwards', async () => {
    const producer = await producerWith();
    const bytes = new Uint8Array([9, 1, 2, 9]);
    const properties = { state: 'before' };
    const sends = [
      producer.send(bytes.subarray(1, 3), { properties, eventTime: new Date(5) }),
      producer.send(bytes.buffer),
    ];
    bytes.fill(0);
    properties.state = 'after';
    await Promise.all(sends);
    const [first, second] = await pull(await stage.subscribe(), 2);
    expect(first).to.deep.include({
      data: Buffer.from([1, 2]),
      properties: { state: 'before' },
      eventTime: 5,
    });
    expect([...second.data]).to.deep.equal([9, 1, 2, 9]);
  });

  it('fails alone a send with a field that cannot be carried, naming it', async () => {
    const producer = await producerWith();
    const many = Object.fromEntries(numbers(1001).map((name) => [name, '']));
    const cases = [
      [{ key: 7 }, 'INVALID_OPTION', 'key'],
      [{ key: '\ud800' }, 'INVALID_OPTION', 'key'],
      [{ partitionKey: 'k' }, 'INVALID_OPTION', 'did you mean key?'],
      [{ properties: { count: 5 } }, 'INVALID_OPTION', 'properties["count"]'],
      [{ properties: new Map() }, 'INVALID_OPTION', 'properties'],
      [{ eventTime: 1.5 }, 'INVALID_OPTION', 'eventTime'],
      [{ properties: many }, 'LIMIT_EXCEEDED', 'properties'],
      [{ key: 'é'.repeat(140_000) }, 'LIMIT_EXCEEDED', 'key'],
    ];
    for (const [options, code, text] of cases) await failsWith(producer.send('x', options), code, text);
    expect(await producer.send('x')).to.be.a('string');
  });

  it('holds back sends past maxPendingMessages until earlier ones are answered', async () => {
    await stage.subscribe();
    const { proxy, client } = await stage.throughProxy();
    const producer = await client.createProducer({ topic: stage.topic, maxPendingMessages: 3 });
    proxy.swallow('down');
    const sends = numbers(10).map((text) => producer.send(text));
    await stage.backlogReaches(3);
    await stage.publish(['a round trip']);
    expect(await stage.backlog()).to.equal(4);
    proxy.cut();
    expect(await Promise.all(sends)).to.have.length(10);
  });

  it('times out every send while the broker is away, the waiting ones too, and sends none of them later', async () => {
    const producer = await producerWith({ sendTimeoutMs: 500, maxPendingMessages: 2 });
    stage.faults.refuseConnections();
    stage.faults.dropConnections();
    const early = numbers(5).map((text) => failsWith(producer.send(text), 'TIMEOUT', 'sendTimeoutMs'));
    await until(() => stage.logger.lines.filter(({ level }) => level === 'warn').length > 1);
    await Promise.all([...early, failsWith(producer.send('late'), 'TIMEOUT')]);
    stage.faults.clear();
    await producer.send('back');
    expect(texts(await pull(await stage.subscribe(), 1))).to.deep.equal(['back']);
  });

  it('times out a send whose validator never answers', async () => {
    const silent = { '~standard': { version: 1, validate: () => new Promise(() => undefined) } };
    const producer = await producerWith({ sendTimeoutMs: 10, schema: Schema.json(silent) });
    await failsWith(producer.send(1), 'TIMEOUT', 'validator');
  });

  it('flushes earlier sends, failed ones too, without waiting for later ones', async () => {
    const producer = await producerWith();
    stage.faults.failPublishes({ count: 1 });
    const outcomes = Promise.allSettled([producer.send('refused'), producer.send('stored')]);
    await producer.flush();
    expect(await Promise.race([outcomes, nextTurn()])).to.have.length(2);
    await producer.flush();
  });

  it('waits for its sends on close, and refuses later ones', async () => {
    const producer = await producerWith();
    const sent = producer.send('last');
    expect(producer[Symbol.asyncDispose]()).to.equal(producer.close());
    await failsWith(producer.send('too late'), 'CLOSED');
    await producer.close();
    expect(await sent).to.be.a('string');
  });

  it('rejects the sends that are left at the timeout of close', async () => {
    const producer = await producerWith({ maxPendingMessages: 1 });
    stage.faults.stallConnections();
    const sends = numbers(3).map((text) => failsWith(producer.send(text), 'CLOSED'));
    await Promise.all([producer.close({ timeoutMs: 10 }), ...sends]);
  });

  it('checks its options', async () => {
    await failsWith(stage.client.createProducer(), 'INVALID_OPTION', 'topic');
    await failsWith(producerWith({ sendTimeout: 5 }), 'INVALID_OPTION', 'sendTimeoutMs');
  });
});
