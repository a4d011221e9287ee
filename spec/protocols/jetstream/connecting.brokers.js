import { inspect } from 'node:util';
import { nkeys } from '@nats-io/nats-core';
import { expect } from 'chai';
import sinon from 'sinon';
import { ReadPacer } from '../../../lib/platform/node-read-pacer.js';
import { startBroker } from '../../../lib/broker/index.js';
import { jetstream } from '../../../lib/protocols/jetstream/index.js';
import { NATS_RELEASES } from '../../brokers/nats-releases.js';
import { startNats } from '../../brokers/nats-server.js';
import { freePort } from '../../support/ports.js';
import { afterSpec } from '../../support/cleanup.js';
import { openClient, record } from '../../support/clients.js';
import { pull, texts } from '../../support/stage.js';
import { failsWith, until } from '../../support/waiting.js';
import { operatorMode, selfSigned } from './credentials.js';

const ORDERS = { topic: 'orders', subscription: 'work' };

const connect = (url, { auth, ...options } = {}) =>
  openClient({ url, protocol: jetstream({ createStream: true, auth }), ...options });

async function roundTrip(client) {
  const consumer = await client.subscribe(ORDERS);
  await (await client.createProducer({ topic: 'orders' })).send('hello');
  const messages = await pull(consumer, 1);
  consumer.acknowledge(messages);
  await consumer.close();
  expect(texts(messages)).to.deep.equal(['hello']);
}

const authKinds = {
  token: () => ({
    config: 'authorization { token: "right-SECRET" }',
    right: { token: async () => 'right-SECRET' },
    wrong: { token: 'wrong-SECRET' },
  }),
  'user and password': () => ({
    config: 'authorization { user: "anna", password: "right \\"SECRET\\" é" }',
    right: { auth: { user: 'anna', password: 'right "SECRET" é' } },
    wrong: { auth: { user: 'anna', password: 'wrong-SECRET' } },
  }),
  nkey(user = nkeys.createUser()) {
    return {
      config: `authorization { users: [{ nkey: ${user.getPublicKey()} }] }`,
      right: { auth: { nkeySeed: user.getSeed() } },
      wrong: { auth: { nkeySeed: nkeys.createUser().getSeed() } },
    };
  },
  'creds file'({ config, creds, stolen } = operatorMode()) {
    return { config, right: { auth: { creds } }, wrong: { auth: { creds: Buffer.from(stolen) } } };
  },
  'creds file with its line ends written out'({ config, creds, stolen } = operatorMode()) {
    const asVariable = (text) => ({ auth: { creds: text.replaceAll('\n', '\\n') } });
    return { config, right: asVariable(creds), wrong: asVariable(stolen) };
  },
  'bearer JWT'({ config, bearer } = operatorMode()) {
    return {
      config,
      right: { auth: { jwt: `${bearer}\n` } },
      wrong: { auth: { jwt: operatorMode().bearer } },
    };
  },
};

for (const release of NATS_RELEASES) {
  describe(`connecting to NATS ${release}`, () => {
    async function start(options) {
      const server = await startNats(release, options);
      afterSpec(() => server.stop());
      return server;
    }

    for (const [kind, make] of Object.entries(authKinds)) {
      it(`takes a ${kind}, refuses a wrong or missing one, and shows neither`, async () => {
        const { config, right, wrong } = make();
        const { url } = await start({ config });
        const client = connect(url, right);
        await roundTrip(client);
        const error = await failsWith(
          connect(url, wrong).subscribe(ORDERS),
          'AUTH_FAILED',
          'auth in jetstream()',
        );
        await failsWith(connect(url).subscribe(ORDERS), 'AUTH_FAILED');
        expect(inspect([client, error], { depth: null, showHidden: true })).not.to.match(
          /SECRET|eyJ|SU[A-Z2-7]{20}/,
        );
      });
    }

    it('takes credentials before each of several hosts', async () => {
      const { urls } = await start({ config: 'authorization { user: u, password: "p,q" }' });
      const { host } = new URL(urls.tcp);
      const down = `127.0.0.1:${await freePort()}`;
      for (const hosts of [`u:p,q@${down},u:p,q@${host}`, `x:y@${down}, u:p,q@${down},${host}`])
        await roundTrip(connect(`nats://${hosts}`));
    });

    it('works with only the permissions that the manual lists', async () => {
      const api = [
        'STREAM.NAMES',
        'STREAM.INFO.*',
        'STREAM.CREATE.*',
        'CONSUMER.INFO.*.work',
        'CONSUMER.CREATE.*.work',
        'CONSUMER.MSG.NEXT.*.work',
      ];
      const permissions = {
        publish: ['orders', '$JS.ACK.>', ...api.map((each) => `$JS.API.${each}`)],
        subscribe: ['_INBOX.>'],
      };
      const { url } = await start({
        config: `authorization ${JSON.stringify({ users: [{ user: 'a', password: 'b', permissions }] })}`,
      });
      await roundTrip(connect(url, { auth: { user: 'a', password: 'b' } }));
    });

    it('names a permission that is missing, at once', async () => {
      const denied = (user, subject) => ({
        user,
        password: 'p',
        permissions: { publish: { deny: [subject] } },
      });
      const users = [
        denied('api', '$JS.API.>'),
        denied('send', 'orders'),
        denied('pull', '$JS.API.CONSUMER.MSG.>'),
      ];
      const { url } = await start({ config: `authorization ${JSON.stringify({ users })}` });
      const as = (user) => connect(url, { auth: { user, password: 'p' }, connectTimeoutMs: 600_000 });
      await failsWith(as('api').subscribe(ORDERS), 'AUTH_FAILED', '$JS.API.STREAM.NAMES');
      await failsWith(
        (await as('send').createProducer({ topic: 'orders' })).send('x'),
        'AUTH_FAILED',
        '"orders"',
      );
      const { error } = await (await as('pull').subscribe(ORDERS)).closed;
      expect([error.code, error.message]).to.match(/^AUTH_FAILED,.*MSG\.NEXT/);
    });

    it('verifies the certificate, and presents its own', async () => {
      const { files, cert, key } = selfSigned();
      const { url } = await start({ tls: { ...files, ca_file: files.cert_file, verify: true } });
      await failsWith(
        connect(url, { tls: { cert, key } }).subscribe(ORDERS),
        'CONNECTION_FAILED',
        /self.signed/,
      );
      await failsWith(connect(url, { tls: { ca: cert } }).subscribe(ORDERS), 'CONNECTION_FAILED');
      const paced = sinon.spy(ReadPacer.prototype, 'read');
      await roundTrip(connect(url, { tls: { ca: cert, cert, key } }));
      // It would take each record of a backlog for a wake-up, and throttle it.
      sinon.assert.notCalled(paced);
    });

    it('outlives a new authority, a new client certificate and a new password, and loses nothing', async () => {
      const [before, after] = [selfSigned(), selfSigned()];
      const config = (password) => `authorization { user: u, password: ${password} }`;
      const secured = ({ files }, password) => ({
        tls: { ...files, ca_file: files.cert_file, verify: true },
        config: config(password),
      });
      const server = await start(secured(before, 'old'));
      let [{ cert, key }, password, asked] = [before, 'old', 0];
      const client = connect(server.url, {
        tls: async () => ({ ca: cert, cert, key }),
        auth: async () => (asked++, { user: 'u', password }),
        reconnect: { minDelayMs: 10, maxDelayMs: 50 },
      });
      const consumer = await client.subscribe(ORDERS);
      const producer = await client.createProducer({ topic: 'orders' });
      const refusals = record(consumer, 'warning');
      await producer.send('before');
      consumer.acknowledge(await pull(consumer, 1));
      await consumer.flush();

      server.reconfigure(secured(after, 'new'));
      await server.restart('SIGINT');
      const sent = producer.send('during');
      ({ cert, key } = after);
      await until(() => refusals.some(({ code }) => code === 'AUTH_FAILED'));
      password = 'new';
      await sent;
      expect([texts(await pull(consumer, 1)), asked > 2]).to.deep.equal([['during'], true]);
    });

    it('says when JetStream is off', async () => {
      const { url } = await start({ jetstream: false });
      await failsWith(connect(url).subscribe(ORDERS), 'CONNECTION_FAILED', 'JetStream is not available');
    });

    it('says what to use when the protocol or the port is wrong', async () => {
      const { url, log } = await start();
      await failsWith(openClient({ url }).subscribe(ORDERS), 'PROTOCOL_ERROR', 'jetstream()');
      const [, plainAddress] = /client connections on (127\.0\.0\.1:\d+)/.exec(log);
      await failsWith(
        connect(`ws://${plainAddress}`).subscribe(ORDERS),
        'CONNECTION_FAILED',
        'WebSocket port',
      );
      const broker = await startBroker();
      afterSpec(() => broker.close());
      await failsWith(connect(broker.url).subscribe(ORDERS), 'PROTOCOL_ERROR', 'embedded broker');
    });
  });
}
