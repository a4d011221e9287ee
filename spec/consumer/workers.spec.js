import { expect } from 'chai';
import { Schema, ThreadPolicy } from '../../lib/index.js';
import { afterSpec } from '../support/cleanup.js';
import { record } from '../support/clients.js';
import { embeddedStage } from '../support/embedded.js';
import { failsWith, until } from '../support/waiting.js';

const listener = new URL('fixtures/worker-listener.js', import.meta.url);
const acts = (...names) => names.map((act) => JSON.stringify({ act }));

describe('a listener on worker threads', () => {
  let stage, reports;
  beforeEach(async () => {
    stage = await embeddedStage();
    reports = [];
    const channel = new BroadcastChannel('worker-listener');
    channel.onmessage = ({ data }) => reports.push(data);
    afterSpec(() => channel.close());
  });

  it('gets the data, and keeps a key in order through a throw and a crash', async () => {
    const intercepted = [];
    const consumer = await stage.subscribe({
      listener,
      concurrency: ThreadPolicy.fixed(2),
      retry: { minDelayMs: 1 },
      schema: Schema.json(),
      orderBy: () => 'all',
      interceptors: [
        (message, next) => intercepted.push(`${message.value.act} ${message.attempt}`) && next(),
      ],
    });
    const failures = record(consumer, 'listenerError');
    const ids = await stage.publish(acts('throw', 'crash', 'return'), { key: () => 'k' });
    await stage.backlogReaches(0);
    expect(intercepted).to.deep.equal(['throw 1', 'throw 2', 'crash 1', 'crash 2', 'return 1']);
    expect(failures[0].message).to.equal('thrown in a worker');
    expect(await until(() => reports.find(({ id }) => id === ids[2]))).to.deep.equal({
      id: ids[2],
      key: 'k',
      value: { act: 'return' },
      properties: {},
      attempt: 1,
      isMainThread: false,
      text: '{"act":"return"}',
    });
  });

  it('is terminated when close abandons it', async () => {
    const consumer = await stage.subscribe({ listener, concurrency: ThreadPolicy.fixed(1) });
    await stage.publish(acts('spin'));
    await until(() => reports.length === 1);
    expect(await consumer.close({ timeoutMs: 0 })).to.include({ abandoned: 1 });
    await until(() => consumer.stats().running === 0);
    expect(await stage.backlog()).to.equal(1);
  });

  it('fails subscribe, before any subscription is made, if its module does not load', async () => {
    const missing = new URL('fixtures/missing.js', import.meta.url);
    await failsWith(
      stage.subscribe({ listener: missing, concurrency: ThreadPolicy.fixed(1) }),
      'INVALID_OPTION',
    );
    expect(await stage.backlog()).to.equal(undefined);
  });
});
