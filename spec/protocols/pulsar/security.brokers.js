import { once } from 'node:events';
import { inspect } from 'node:util';
import { expect } from 'chai';
import sinon from 'sinon';
import { platform } from '#platform';
import { pulsar } from '../../../lib/protocols/pulsar/index.js';
import { startPulsar } from '../../brokers/pulsar-server.js';
import { openClient, record, recordingLogger } from '../../support/clients.js';
import { startProxy } from '../../support/proxy.js';
import { pull, texts } from '../../support/stage.js';
import { failsWith, until } from '../../support/waiting.js';
import { selfSigned } from './binary/certificates.js';
import { publish } from './rig.js';

describe('A Pulsar with tokens, TLS and the stock frame limit', () => {
  let broker;
  let ca;
  const connect = (options) => openClient({ url: broker.url, protocol: pulsar(), ...options });
  const subscribe = (client, topic, options) => client.subscribe({ topic, subscription: 's', ...options });

  before(async function () {
    this.timeout(600_000);
    const tls = selfSigned();
    ca = tls.cert;
    broker = await startPulsar({ auth: true, tls, settings: { webSocketMaxTextFrameSize: 1024 * 1024 } });
    await broker.admin('POST', 'namespaces/public/default/permissions/worker', ['produce', 'consume']);
  });
  after(() => broker?.stop());

  it('serves an ordinary role over TLS, dead letters and seek included', async () => {
    const logger = recordingLogger();
    const client = connect({ url: broker.secureUrl, tls: { ca }, token: broker.token('worker'), logger });
    const consumer = await subscribe(client, 'secure', { deadLetter: {} });
    await publish(client, 'secure', ['hello']);
    (await pull(consumer, 1))[0].deadLetter('because');
    await once(consumer, 'deadLetter');
    await consumer.seek('Earliest');
    expect(texts(await pull(consumer, 1))).to.deep.equal(['hello']);
    expect(logger.lines.filter(({ level }) => level !== 'debug')).to.deep.equal([]);
  });

  it('lets an ordinary role count a backlog, follow a pattern and stop at the end', async () => {
    const [client, seen] = [connect({ token: broker.token('worker') }), []];
    await (await subscribe(client, 'job-1', { initialPosition: 'Latest' })).close();
    await publish(client, 'job-1', ['a', 'b']);
    expect(await client.backlog({ topic: 'job-1', subscription: 's' })).to.equal(2);
    const listener = (message) => void seen.push(message.text());
    const consumer = await client.subscribe({
      topicsPattern: /job-\d/,
      subscription: 's',
      stopAtEnd: true,
      listener,
    });
    await consumer.closed;
    expect(seen).to.deep.equal(['a', 'b']);
  });

  it('is not trusted without its authority, or under another name', async () => {
    for (const tls of [undefined, { ca, servername: 'other.test' }]) {
      const client = connect({ url: broker.secureUrl, tls, token: broker.token() });
      await failsWith(
        subscribe(client, 'untrusted'),
        'CONNECTION_FAILED',
        /(certificate|altnames).*tls option/,
      );
    }
  });

  it('takes the token in the query, as a browser sends it', async () => {
    sinon.stub(platform, 'isBrowser').value(true);
    const { openSocket } = platform;
    sinon
      .stub(platform, 'openSocket')
      .callsFake((request, events) => openSocket({ ...request, headers: {} }, events));
    const client = connect({ token: broker.token('worker') });
    const consumer = await subscribe(client, 'by-query', { deadLetter: {} });
    await publish(client, 'by-query', ['hello']);
    expect(texts(await pull(consumer, 1))).to.deep.equal(['hello']);

    const token = `${broker.token()}x`;
    const error = await failsWith(subscribe(connect({ token }), 'by-query'), 'AUTH_FAILED');
    expect(inspect(error, { depth: null, showHidden: true })).not.to.include(token);
  });

  it('refuses a token that is missing, forged, expired or powerless, and shows it nowhere', async () => {
    const refusals = [
      [undefined, 'missing'],
      [`${broker.token()}x`, 'wrong'],
      [broker.token('worker', { exp: 1 }), 'expired'],
      [broker.token('stranger'), 'permission'],
    ];
    for (const [token, reason] of refusals) {
      const logger = recordingLogger();
      const client = connect({ token, logger });
      const errors = [
        await failsWith(subscribe(client, 'refused'), 'AUTH_FAILED', reason),
        await failsWith(client.createProducer({ topic: 'refused' }), 'AUTH_FAILED', reason),
      ];
      expect(inspect([errors, logger.lines, client], { depth: null, showHidden: true })).not.to.include(
        'eyJ',
      );
    }
  });

  it('asks for a fresh token at each dial, and survives a stale one', async () => {
    const proxy = await startProxy(broker.url);
    const tokens = [broker.token('worker'), broker.token('worker', { exp: 1 })];
    const client = connect({ url: proxy.url, token: async () => tokens.shift() ?? broker.token('worker') });
    const consumer = await subscribe(client, 'refreshed');
    const warnings = record(consumer, 'warning');
    proxy.cut();
    await publish(connect({ token: broker.token() }), 'refreshed', ['hello']);
    expect(texts(await pull(consumer, 1))).to.deep.equal(['hello']);
    expect(warnings.map(({ code }) => code)).to.include('AUTH_FAILED');
  });

  for (const role of ['worker', 'admin']) {
    it(`fails a message over the frame limit alone, for the role ${role}`, async () => {
      const client = connect({ token: broker.token(role) });
      const consumer = await subscribe(client, `large-${role}`);
      const producer = await client.createProducer({ topic: `large-${role}` });
      await Promise.all([
        producer.send(Buffer.alloc(786_000)),
        failsWith(producer.send(Buffer.alloc(786_432)), 'LIMIT_EXCEEDED', 'webSocketMaxTextFrameSize'),
        producer.send('after'),
      ]);
      expect((await pull(consumer, 2)).map(({ data }) => data.length)).to.deep.equal([786_000, 5]);
    });
  }

  it('can seek after the token that opened the socket has expired', async () => {
    let expiry;
    const token = () => broker.token('worker', { exp: (expiry = Math.ceil(Date.now() / 1000) + 3) });
    await publish(connect({ token: broker.token() }), 'long-lived', ['hello']);
    const consumer = await subscribe(connect({ token }), 'long-lived');
    await pull(consumer, 1);
    await until(() => Date.now() / 1000 > expiry + 0.1, { everyMs: 50 });
    await consumer.seek('Earliest');
    expect(texts(await pull(consumer, 1))).to.deep.equal(['hello']);
  });
});
