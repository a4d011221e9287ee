// nats:// and tls://.
import { once } from 'node:events';
import { connect as dial, createServer } from 'node:net';
import { pipeline } from 'node:stream';
import { inspect } from 'node:util';
import { expect } from 'chai';
import { jetstream } from '../../../lib/protocols/jetstream/index.js';
import { isAtLeast, NATS_RELEASES } from '../../brokers/nats-releases.js';
import { startNatsCluster } from '../../brokers/nats-server.js';
import { freePort } from '../../support/ports.js';
import { afterSpec } from '../../support/cleanup.js';
import { openClient, record } from '../../support/clients.js';
import { PATIENT, pull, reconnected, texts } from '../../support/stage.js';
import { failsWith, until, work } from '../../support/waiting.js';
import { selfSigned } from './credentials.js';
import { ownPeer, ownServer } from './rig.js';

const ORDERS = { topic: 'orders', subscription: 'work' };

const connect = (url, options) =>
  openClient({ url, protocol: jetstream({ createStream: true }), ...options });
const withScheme = (scheme, url) => url.replace(/^\w+/, scheme);
const withUser = (user, url) => url.replace('//', `//${user}@`);
const tlsBlock = (fields) => `tls ${JSON.stringify({ timeout: 20, ...fields })}`;

async function roundTrip(client) {
  const consumer = await client.subscribe(ORDERS);
  await (await client.createProducer({ topic: 'orders' })).send('hello');
  const messages = await pull(consumer, 1);
  consumer.acknowledge(messages);
  await consumer.close();
  expect(texts(messages)).to.deep.equal(['hello']);
}

/** A server that does with each connection what `serve` says. */
async function imitate(serve) {
  const server = createServer((socket) => {
    afterSpec(() => socket.destroy());
    serve(socket.on('error', () => undefined));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  afterSpec(() => void server.close());
  return `nats://127.0.0.1:${server.address().port}`;
}

describe("what answers on a port that should be NATS's", () => {
  const subscribe = async (serve) => connect(await imitate(serve)).subscribe(ORDERS);

  it('is quoted if it greets in another language', () =>
    failsWith(
      subscribe((socket) => socket.write('SSH-2.0-x\r\n')),
      'PROTOCOL_ERROR',
      '"SSH-2.0-x\\r\\n"',
    ));

  it('may be Pulsar if it hangs up on what it cannot read', () =>
    failsWith(
      subscribe((socket) => socket.on('data', () => socket.end())),
      'CONNECTION_FAILED',
      'pulsar://',
    ));

  it('gets no credentials unless it offers the TLS that is wanted', async () => {
    let heard = '';
    const url = await imitate((socket) =>
      socket.on('data', (text) => (heard += text)).write('INFO {"version":"2.10.0"}\r\n'),
    );
    await failsWith(
      connect(withScheme('tls', url), { token: 'SECRET' }).subscribe(ORDERS),
      'CONNECTION_FAILED',
      'no TLS',
    );
    expect(heard).not.to.include('SECRET');
  });
});

for (const release of NATS_RELEASES) {
  describe(`the client port of NATS ${release}`, () => {
    it('needs no protocol option, and takes a list with a dead server in it', async () => {
      const server = await ownServer(release);
      await (await ownPeer(server.url)).manager.streams.add({ name: 'ORDERS', subjects: ['orders'] });
      await roundTrip(openClient({ url: `${await imitate((socket) => socket.end())}, ${server.urls.tcp}/` }));
    });

    it('waits for a server that is slow to greet', async () => {
      const { port } = new URL((await ownServer(release)).urls.tcp);
      const url = await imitate(async (socket) => {
        await work(800);
        pipeline(socket, dial({ host: '127.0.0.1', port }), socket, () => undefined);
      });
      await roundTrip(connect(url));
    });

    for (const [kind, config, right] of [
      ['a user and password', 'user: "an@na", password: "SECRET/é:%"', 'an%40na:SECRET%2F%C3%A9:%25'],
      ['a token', 'token: "SECRET+1"', 'SECRET+1'],
    ]) {
      it(`signs in with ${kind} in the URL, and shows neither`, async () => {
        const { urls } = await ownServer(release, { config: `authorization { ${config} }` });
        const client = connect(withUser(right, urls.tcp));
        await roundTrip(client);
        await roundTrip(connect(withUser(right, urls.ws)));
        const errors = [
          await failsWith(connect(withUser(`${right}x`, urls.tcp)).subscribe(ORDERS), 'AUTH_FAILED'),
          await failsWith(
            connect(withUser(`${right}%`, urls.tcp)).subscribe(ORDERS),
            'INVALID_OPTION',
            '%25',
          ),
        ];
        expect(inspect([client, errors], { depth: null, showHidden: true })).not.to.include('SECRET');
      });
    }

    it('turns to TLS, verifies the server, and presents its own certificate', async () => {
      const { files, cert, key } = selfSigned();
      const { urls } = await ownServer(release, {
        config: tlsBlock({ ...files, ca_file: files.cert_file, verify: true }),
      });
      const subscribe = (tls) => connect(urls.tcp, { tls }).subscribe(ORDERS);
      await failsWith(subscribe(undefined), 'CONNECTION_FAILED', /self.signed.*tls option/);
      await failsWith(subscribe({ ca: cert }), 'CONNECTION_FAILED', 'tls option');
      await failsWith(
        subscribe({ ca: cert, cert, key, servername: 'other.invalid' }),
        'CONNECTION_FAILED',
        'other.invalid',
      );
      for (const scheme of ['nats', 'tls']) {
        await roundTrip(connect(withScheme(scheme, urls.tcp), { tls: { ca: cert, cert, key } }));
      }
    });

    it('uses TLS that is optional only if it is asked for', async () => {
      const { files, cert } = selfSigned();
      const { urls } = await ownServer(release, { config: `allow_non_tls: true\n${tlsBlock(files)}` });
      await roundTrip(connect(urls.tcp));
      await failsWith(
        connect(withScheme('tls', urls.tcp)).subscribe(ORDERS),
        'CONNECTION_FAILED',
        /self.signed/,
      );
      await roundTrip(connect(urls.tcp, { tls: { ca: cert } }));
    });

    if (isAtLeast(release, 10)) {
      it('reaches a server that starts with TLS', async () => {
        const { files, cert } = selfSigned();
        const { urls } = await ownServer(release, { config: tlsBlock({ ...files, handshake_first: true }) });
        await failsWith(connect(urls.tcp).subscribe(ORDERS), 'CONNECTION_FAILED', 'tls://');
        await roundTrip(connect(withScheme('tls', urls.tcp), { tls: { ca: cert } }));
      });
    }

    it('says what answered on a wrong port', async () => {
      const { files, cert } = selfSigned();
      const [http, cluster, leaf] = [await freePort(), await freePort(), await freePort()];
      const config = `
        http: "127.0.0.1:${http}"
        cluster { name: c, listen: "127.0.0.1:${cluster}" }
        leafnodes { listen: "127.0.0.1:${leaf}" }`;
      const plain = await ownServer(release, { jetstream: false, config });
      const secure = await ownServer(release, { jetstream: false, tls: files });
      const at = (port) => `nats://127.0.0.1:${port}`;
      const cases = [
        [withScheme('nats', plain.url), 'PROTOCOL_ERROR', /is a WebSocket port.*ws:\/\//],
        [withScheme('tls', plain.url), 'CONNECTION_FAILED', 'did not answer in TLS'],
        [withScheme('tls', secure.url), 'PROTOCOL_ERROR', 'is a WebSocket port'],
        [withScheme('nats', secure.url), 'PROTOCOL_ERROR', /in HTTP.*client port/],
        [at(http), 'PROTOCOL_ERROR', /monitoring.*client port/],
        [at(cluster), 'PROTOCOL_ERROR', /cluster port.*client port/],
        [at(leaf), 'PROTOCOL_ERROR', /leaf node port.*client port/],
      ];
      await Promise.all(
        cases.map(([url, code, text]) => {
          const tls = url.startsWith('tls') ? { ca: cert } : undefined;
          return failsWith(connect(url, { tls, connectTimeoutMs: 600_000 }).subscribe(ORDERS), code, text);
        }),
      );
    });

    it('moves to a discovered server with its credentials, under the name that it was given', async () => {
      const { files, cert } = selfSigned('DNS:localhost');
      const config = `authorization { token: "SECRET" }\n${tlsBlock(files)}`;
      const { servers, urls, stop } = await startNatsCluster(release, { config });
      afterSpec(stop);
      const [first] = servers;
      const peer = await ownPeer(urls.slice(1), { token: 'SECRET' });
      const stream = { name: 'ORDERS', subjects: ['orders'], num_replicas: 3 };
      await until(() => peer.manager.streams.add(stream).catch(() => false), PATIENT);
      const url = withUser('SECRET', first.urls.tcp.replace('127.0.0.1', 'localhost'));
      const subscribe = (discoverServers, subscription) =>
        openClient({ url, tls: { ca: cert }, protocol: jetstream({ discoverServers }) }).subscribe({
          ...ORDERS,
          subscription,
        });
      const [moving, staying] = [await subscribe(true, 'moving'), await subscribe(false, 'staying')];
      const warnings = record(staying, 'warning');
      await first.kill('SIGINT');
      await reconnected(moving);
      await until(() => peer.client.publish('orders', 'hello').catch(() => false), PATIENT);
      expect(texts(await pull(moving, 1))).to.deep.equal(['hello']);
      await until(() => warnings.length > 3);
      expect(staying.state).to.equal('reconnecting');
    });
  });
}
