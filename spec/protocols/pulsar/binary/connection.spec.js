import { createServer as createHttpServer } from 'node:http';
import { createServer } from 'node:net';
import { inspect } from 'node:util';
import { expect } from 'chai';
import { pulsar } from '../../../../lib/protocols/pulsar/index.js';
import { afterSpec } from '../../../support/cleanup.js';
import { openClient, record } from '../../../support/clients.js';
import { pull, reconnected, texts } from '../../../support/stage.js';
import { failsWith, until } from '../../../support/waiting.js';
import { selfSigned } from './certificates.js';
import { entry } from './entries.js';
import { listen, startScriptedBroker } from './scripted-broker.js';

const subscribeAt = (url, options) =>
  openClient({ url, ...options }).subscribe({ topic: 't', subscription: 's' });
const answering = (fields) => ({
  lookup: ({ requestId }, peer) => peer.send('lookupResponse', { requestId, ...fields() }),
});

function keepSending(peer) {
  const traffic = setInterval(() => peer.send('ping', {}), 20);
  afterSpec(() => clearInterval(traffic));
}

describe('A pulsar:// connection', () => {
  it('is shared by the consumers of a client, and closes with the last', async () => {
    const broker = await startScriptedBroker();
    const client = broker.connect();
    const consumers = await Promise.all(
      ['a', 'b'].map((topic) => client.subscribe({ topic, subscription: 's' })),
    );
    await consumers[0].close();
    expect(broker.peers.map(({ socket }) => socket.readableEnded)).to.deep.equal([false]);
    await consumers[1].close();
    await until(() => broker.peers[0].socket.destroyed);
  });

  it("answers the broker's pings, and pings a silent broker", async () => {
    const broker = await startScriptedBroker();
    await broker.subscribe({}, { keepAliveMs: 200 });
    broker.peers[0].send('ping', {});
    await until(() => broker.got('pong').length === 1 && broker.got('ping').length > 0);
  });

  it('closes a consumer whose SUBSCRIBE went unanswered, so that no ghost stays', async () => {
    const broker = await startScriptedBroker({
      subscribe: ({ subscription }, _, usual) => subscription === 'work' && usual(),
    });
    const client = broker.connect({ connectTimeoutMs: 1000 });
    await client.subscribe({ topic: 'orders', subscription: 'work' });
    await failsWith(client.subscribe({ topic: 'orders', subscription: 'lost' }), 'TIMEOUT');
    const [closed] = await until(() => broker.got('closeConsumer').length > 0 && broker.got('closeConsumer'));
    expect(closed.consumerId).to.equal(broker.got('subscribe')[1].consumerId);
    expect(broker.peers).to.have.length(1);
  });

  it('gives up on an ack that is never confirmed, though other bytes keep coming', async () => {
    const broker = await startScriptedBroker({ ack: (_, peer) => keepSending(peer) });
    const consumer = await broker.subscribe({}, { connectTimeoutMs: 1000 });
    broker.store(entry('a'));
    consumer.acknowledge(await pull(consumer, 1));
    await failsWith(consumer.flush(), 'CONNECTION_FAILED', 'lost');
    expect(broker.warnings().join()).to.include('did not answer a request to ack');
  });

  it('waits for a receipt that is only in line behind other bytes', async () => {
    let receipt;
    const broker = await startScriptedBroker({
      ack(_, peer, usual) {
        receipt = usual;
        keepSending(peer);
      },
      ping(_, __, usual) {
        receipt();
        usual();
      },
    });
    const consumer = await broker.subscribe({}, { connectTimeoutMs: 1000 });
    broker.store(entry('a'));
    consumer.acknowledge(await pull(consumer, 1));
    await consumer.flush();
    expect(consumer.stats()).to.include({ lostAcks: 0, reconnects: 0 });
  });

  it('counts an ack as lost when the broker refuses it, or closes the consumer instead of answering', async () => {
    const answers = [
      ({ consumerId, requestId }, peer) =>
        peer.send('ackResponse', { consumerId, requestId, error: 'MetadataError' }),
      ({ consumerId }, peer) => peer.send('closeConsumer', { consumerId, requestId: -1 }),
    ];
    for (const ack of answers) {
      const broker = await startScriptedBroker({ ack });
      const consumer = await broker.subscribe();
      broker.store(entry('a'));
      consumer.acknowledge(await pull(consumer, 1));
      await failsWith(consumer.flush(), 'CONNECTION_FAILED', 'lost');
      await reconnected(consumer);
    }
  });

  it('reconnects after a frame that cannot be read', async () => {
    const broker = await startScriptedBroker();
    const consumer = await broker.subscribe();
    const warnings = record(consumer, 'warning');
    broker.peers[0].write(Buffer.from('0000000500000009ff', 'hex'));
    await reconnected(consumer);
    expect(warnings[0].code).to.equal('PROTOCOL_ERROR');
  });

  it('warns when a topic has migrated to another cluster', async () => {
    const broker = await startScriptedBroker();
    await broker.subscribe();
    broker.peers[0].send('topicMigrated', { resourceId: 1 });
    await until(() => broker.warnings().join().includes('migrated'));
  });

  it('refuses a broker that cannot confirm acks', async () => {
    const broker = await startScriptedBroker({
      connect: (_, peer) => peer.send('connected', { serverVersion: '2.7', protocolVersion: 16 }),
    });
    await failsWith(broker.subscribe(), 'UNSUPPORTED', '2.8');
  });

  describe('looking up a topic', () => {
    it('follows a redirect, and repeats that it is authoritative', async () => {
      const owner = await startScriptedBroker();
      const first = await startScriptedBroker(
        answering(() => ({ response: 'Redirect', authoritative: true, ...owner.addresses })),
      );
      const consumer = await first.subscribe({}, { protocol: pulsar({ listenerName: 'outside' }) });
      owner.store(entry('a'));
      expect(texts(await pull(consumer, 1))).to.deep.equal(['a']);
      expect(owner.got('lookup')[0]).to.include({ authoritative: true, listenerName: 'outside' });
      await until(() => first.peers.every(({ socket }) => socket.destroyed));
      expect(owner.peers).to.have.length(1);
    });

    it('fails after 20 redirects', async () => {
      const broker = await startScriptedBroker(
        answering(() => ({ response: 'Redirect', ...broker.addresses })),
      );
      await failsWith(broker.subscribe(), 'CONNECTION_FAILED', 'more than 20 times');
      expect([broker.got('lookup').length, broker.peers.length]).to.deep.equal([21, 1]);
    });

    it('dials only the proxy, and names the broker to it without a scheme', async () => {
      const behind = await startScriptedBroker();
      const proxy = await startScriptedBroker(
        answering(() => ({ response: 'Connect', proxyThroughServiceUrl: true, ...behind.addresses })),
      );
      await proxy.subscribe();
      expect(proxy.got('connect').map(({ proxyToBrokerUrl }) => proxyToBrokerUrl)).to.deep.equal([
        undefined,
        behind.host,
      ]);
      expect(behind.peers).to.have.length(0);
    });

    it('looks up again while the broker is not ready', async () => {
      const refusals = ['ServiceNotReady', 'TooManyRequests'];
      const broker = await startScriptedBroker({
        subscribe: (body, peer, usual) => (refusals.length > 0 ? peer.refuse(body, refusals.pop()) : usual()),
      });
      await broker.subscribe();
      expect([broker.got('lookup').length, broker.peers.length]).to.deep.equal([3, 1]);
    });

    it("gives the broker's reason if it never becomes ready", async () => {
      const broker = await startScriptedBroker(
        answering(() => ({ response: 'Failed', error: 'ServiceNotReady', message: 'bundle\nunloading' })),
      );
      await failsWith(
        broker.subscribe({}, { connectTimeoutMs: 2000 }),
        'CONNECTION_FAILED',
        'bundle unloading',
      );
    });

    for (const [error, code] of Object.entries({
      AuthorizationError: 'AUTH_FAILED',
      TopicNotFound: 'TOPIC_NOT_FOUND',
      ConsumerBusy: 'SUBSCRIPTION_BUSY',
      IncompatibleSchema: 'SCHEMA_REFUSED',
      InvalidTopicName: 'INVALID_OPTION',
    })) {
      it(`fails at once with ${code} for ${error}`, async () => {
        const broker = await startScriptedBroker({ subscribe: (body, peer) => peer.refuse(body, error) });
        await failsWith(broker.subscribe(), code, error);
        expect(broker.got('subscribe')).to.have.length(1);
      });
    }

    it('tries again after a reconnect while its own old consumer still holds the subscription', async () => {
      const broker = await startScriptedBroker({
        subscribe: (body, peer, usual) =>
          broker.got('subscribe').length === 2 ? peer.refuse(body, 'ConsumerBusy') : usual(),
      });
      const consumer = await broker.subscribe({ subscriptionType: 'Exclusive', initialPosition: 'Latest' });
      broker.peers[0].socket.destroy();
      await reconnected(consumer);
      // A subscription that was deleted meanwhile must not skip to the end.
      expect(broker.got('subscribe').map(({ initialPosition }) => initialPosition)).to.deep.equal([
        'Latest',
        'Earliest',
        'Earliest',
      ]);
    });
  });

  describe('over TLS', () => {
    let tls;
    before(() => (tls = selfSigned()));

    it('verifies the name of the broker that it is sent on to', async () => {
      const other = selfSigned({ name: 'other', address: '127.0.0.2' });
      const impostor = await startScriptedBroker({}, { tls: other });
      const first = await startScriptedBroker(
        answering(() => ({ response: 'Connect', ...impostor.addresses })),
        { tls },
      );
      await failsWith(
        first.subscribe({}, { tls: { ca: [tls.cert, other.cert] } }),
        'CONNECTION_FAILED',
        'altnames',
      );
      expect(impostor.got('connect')).to.deep.equal([]);
    });

    it('never follows a lookup to plain text', async () => {
      const plain = await startScriptedBroker();
      const first = await startScriptedBroker(
        answering(() => ({ response: 'Connect', ...plain.addresses })),
        { tls },
      );
      await failsWith(
        first.subscribe({}, { tls: { ca: tls.cert } }),
        'CONNECTION_FAILED',
        'brokerServicePortTls',
      );
      expect(plain.peers).to.have.length(0);
    });

    it('says which scheme to use when it is the wrong one for the port', async () => {
      const [secure, plain] = [await startScriptedBroker({}, { tls }), await listen(createHttpServer())];
      const error = await subscribeAt(`pulsar://${secure.host}`).catch((thrown) => thrown);
      expect(error.message).to.include('pulsar+ssl://').and.include('TLS');
      await failsWith(subscribeAt(`pulsar+ssl://${plain}`), 'CONNECTION_FAILED', 'did not answer in TLS');
    });
  });

  describe('at a wrong port', () => {
    for (const [what, server, text] of [
      ['NATS', () => createServer((socket) => socket.write('INFO {}\r\n')), 'NATS server. Use nats://'],
      ['HTTP', () => createHttpServer(), 'answered in HTTP'],
      ['something else', () => createServer((socket) => socket.write('SSH-2.0\r\n')), 'does not speak'],
    ]) {
      it(`says that ${what} answered`, async () => {
        await failsWith(subscribeAt(`pulsar://${await listen(server())}`), 'PROTOCOL_ERROR', text);
      });
    }
  });

  describe('signing in', () => {
    const signIn = ({ authMethodName, authData }) => `${authMethodName} ${Buffer.from(authData)}`;

    it("uses auth, the token, or the URL's user, in that order", async () => {
      const broker = await startScriptedBroker();
      const url = `pulsar://me:p%40ss@${broker.host}`;
      await subscribeAt(url, { protocol: pulsar({ auth: { user: 'ann', password: 'é:x' } }) });
      await subscribeAt(broker.url, { token: 'secret' });
      await subscribeAt(url);
      await subscribeAt(`pulsar://secret@${broker.host}`);
      await subscribeAt(broker.url);
      expect(broker.got('connect').map(signIn)).to.deep.equal([
        'basic ann:é:x',
        'token secret',
        'basic me:p@ss',
        'token secret',
        'none ',
      ]);
    });

    it('answers a challenge that comes before CONNECTED with a fresh token', async () => {
      let calls = 0;
      const broker = await startScriptedBroker({
        connect: (_, peer) => peer.send('authChallenge', {}),
        authResponse: (_, peer) => peer.send('connected', { serverVersion: 'scripted', protocolVersion: 21 }),
      });
      await broker.subscribe({}, { token: () => `token-${++calls}` });
      expect(signIn(broker.got('authResponse')[0].response)).to.equal('token token-2');
    });

    it('shows no credential in an error about the options', async () => {
      for (const auth of [
        'hunter2',
        { user: 'ann', password: ['hunter2'] },
        { oauth2: { issuerUrl: 'hunter2' } },
      ]) {
        expect(inspect(await failsWith(() => pulsar({ auth }), 'INVALID_OPTION', 'auth'))).not.to.include(
          'hunter2',
        );
      }
    });
  });
});
