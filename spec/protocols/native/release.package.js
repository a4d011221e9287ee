// The first release's own code, taken from git, against today's.
import { mkdtempSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect } from 'chai';
import { startBroker } from '../../../lib/broker/index.js';
import { Client } from '../../../lib/index.js';
import { root, run } from '../../package/projects.js';
import { afterSpec } from '../../support/cleanup.js';
import { recordingLogger } from '../../support/clients.js';
import { numbers, pull, reconnected, texts } from '../../support/stage.js';
import { failsWith, until } from '../../support/waiting.js';

const RELEASE = '4168b93';

describe('the native protocol, across releases', () => {
  const sides = { current: { Client, startBroker } };
  let directory;
  before(async () => {
    directory = mkdtempSync(join(tmpdir(), 'millrace-release-'));
    await run(
      root,
      'git',
      'archive',
      '--output',
      join(directory, 'source.tar'),
      RELEASE,
      'lib',
      'package.json',
    );
    await run(directory, 'tar', '-xf', 'source.tar');
    symlinkSync(join(root, 'node_modules'), join(directory, 'node_modules'));
    const load = (path) => import(pathToFileURL(join(directory, path)));
    sides.released = { ...(await load('lib/index.ts')), ...(await load('lib/broker/index.ts')) };
    expect(sides.released.Client).to.not.equal(Client);
  });
  after(() => rmSync(directory, { recursive: true, force: true }));

  async function open(side) {
    const broker = await sides[side].startBroker();
    afterSpec(() => broker.close());
    return broker;
  }
  function connect(side, { url }, options) {
    const client = new sides[side].Client({
      url,
      logger: recordingLogger(),
      reconnect: { minDelayMs: 5 },
      ...options,
    });
    afterSpec(() => client.close({ timeoutMs: 100 }));
    return client;
  }
  const work = { topic: 't', subscription: 's' };

  for (const [clientSide, brokerSide] of [
    ['released', 'current'],
    ['current', 'released'],
  ]) {
    describe(`with the ${clientSide} client on the ${brokerSide} broker`, () => {
      let broker, client, producer;
      beforeEach(async () => {
        broker = await open(brokerSide);
        client = connect(clientSide, broker);
        producer = await client.createProducer({ topic: 't' });
      });

      it('carries every field, and acks, nacks, seeks and unsubscribes', async () => {
        const consumer = await client.subscribe({ ...work, subscriptionType: 'KeyShared' });
        const fields = { key: 'k', properties: { a: 'é' }, eventTime: 7 };
        const id = await producer.send('a', fields);
        (await pull(consumer, 1))[0].nack({ delayMs: 0 });
        const [again] = await pull(consumer, 1);
        expect(again).to.deep.include({ ...fields, id, topic: 't', redeliveryCount: 1 });
        again.ack();
        await consumer.flush();
        expect(broker.stats('t', 's').backlog).to.equal(0);
        await consumer.seek({ messageId: id });
        expect(texts(await pull(consumer, 1))).to.deep.equal(['a']);
        await consumer.unsubscribe();
        expect(broker.stats('t', 's')).to.equal(undefined);
      });

      it('drains through a lost connection, and dead-letters', async () => {
        const handled = new Set();
        await client.subscribe({
          ...work,
          deadLetter: {},
          listener(message) {
            if (message.text() === '500' && message.redeliveryCount === 0) broker.faults.dropConnections();
            if (message.text() === '7') message.deadLetter('no good');
            handled.add(message.text());
          },
        });
        await Promise.all(numbers(1000).map((text) => producer.send(text)));
        await until(() => handled.size === 1000 && broker.stats('t', 's').backlog === 0);
        const reader = await client.subscribe({
          topic: 't-s-DLQ',
          subscription: 'r',
          initialPosition: 'Earliest',
        });
        expect((await pull(reader, 1))[0].properties).to.include({ DEAD_LETTER_REASON: 'no good' });
      });

      it('resumes a non-durable consumer after its last message', async () => {
        const consumer = await client.subscribe({ topic: 't', subscriptionMode: 'NonDurable' });
        await producer.send('a');
        await pull(consumer, 1);
        broker.faults.dropConnections();
        await producer.send('b');
        await reconnected(consumer);
        expect(texts(await pull(consumer, 1))).to.deep.equal(['b']);
      });

      it('stays connected while idle', async () => {
        const consumer = await connect(clientSide, broker, { keepAliveMs: 400 }).subscribe(work);
        expect(await consumer.receive({ timeoutMs: 1300 })).to.equal(null);
        expect(consumer.stats().reconnects).to.equal(0);
      });
    });
  }

  it('gives a released consumer what a current producer sends, a tombstone as an empty payload', async () => {
    const broker = await open('current');
    const consumer = await connect('released', broker).subscribe(work);
    const producer = await connect('current', broker).createProducer({ topic: 't' });
    await producer.send(null, { key: 'k' });
    await producer.send('a', { key: 'k', orderingKey: 'o', dedupId: 'd', deliverAt: Date.now() + 20 });
    const messages = await pull(consumer, 2);
    expect(messages.map((message) => [message.key, message.text()])).to.deep.equal([
      ['k', ''],
      ['k', 'a'],
    ]);
  });

  it('refuses each new feature on a released broker, and stores and creates nothing for it', async () => {
    const broker = await open('released');
    const client = connect('current', broker);
    const [consumer, producer] = [await client.subscribe(work), await client.createProducer({ topic: 't' })];
    const attempts = [
      ['tombstones', () => producer.send(null, { key: 'k' })],
      ['orderingKey', () => producer.send('', { orderingKey: 'o' })],
      ['dedupId', () => producer.send('', { dedupId: 'd' })],
      ['deliverAt', () => producer.send('', { deliverAt: new Date() })],
      ['backlog', () => consumer.backlog()],
      ['backlog', () => client.backlog(work)],
      ['stopAtEnd', () => client.subscribe({ topic: 't', subscription: 'new', stopAtEnd: true })],
      ['topicsPattern', () => client.subscribe({ topicsPattern: /t/, subscription: 'new' })],
    ];
    for (const [feature, attempt] of attempts)
      await failsWith(attempt, 'UNSUPPORTED', `too old for ${feature}`);
    await producer.send('plain');
    expect([texts(await pull(consumer, 1)), broker.stats('t', 'new')]).to.deep.equal([['plain'], undefined]);
  });

  it('starts at a date or an id on a released broker', async () => {
    const client = connect('current', await open('released'));
    const producer = await client.createProducer({ topic: 't' });
    await producer.send('a');
    const since = Date.now() + 1;
    await until(() => Date.now() >= since);
    for (const initialPosition of [{ messageId: await producer.send('b') }, new Date(since)]) {
      const consumer = await client.subscribe({
        topic: 't',
        subscriptionMode: 'NonDurable',
        initialPosition,
      });
      expect(texts(await pull(consumer, 1))).to.deep.equal(['b']);
    }
  });
});
