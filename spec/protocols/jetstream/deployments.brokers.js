// Wherever nats.js can consume or publish, Millrace can, with no wider permissions.
import { expect } from 'chai';
import { jetstream } from '../../../lib/protocols/jetstream/index.js';
import { NATS_TARGETS } from '../../brokers/nats-releases.js';
import { freePort } from '../../support/ports.js';
import { openClient, record, recordingLogger } from '../../support/clients.js';
import { startProxy } from '../../support/proxy.js';
import { PATIENT, pull, reconnected, texts } from '../../support/stage.js';
import { failsWith, until } from '../../support/waiting.js';
import { eventually, ownPeer, ownServer } from './rig.js';

const ORDERS = { topic: 'orders', subscription: 'work' };
const password = 'p';

for (const [release, transport] of NATS_TARGETS) {
  describe(`deployments of NATS ${release} over ${transport}`, () => {
    const connect = (server, options, more) =>
      openClient({ url: server.urls[transport], protocol: jetstream(options), ...more });

    async function addOrders({ manager }) {
      await manager.streams.add({ name: 'ORDERS', subjects: ['orders'] });
      await manager.consumers.add('ORDERS', {
        durable_name: 'work',
        ack_policy: 'explicit',
        filter_subject: 'orders',
      });
    }

    async function roundTrip(client, peer, subscription = 'work') {
      const consumer = await client.subscribe({ ...ORDERS, subscription });
      await (await client.createProducer({ topic: 'orders' })).send('hello');
      const messages = await pull(consumer, 1);
      consumer.acknowledge(messages);
      await consumer.flush();
      expect([texts(messages), await peer.backlog('orders', subscription)]).to.deep.equal([['hello'], 0]);
      await consumer.close();
    }

    /** A server with the stream and its durable, and a user with these permissions. */
    async function restricted(permissions) {
      const users = [
        { user: 'admin', password },
        { user: 'app', password, permissions },
      ];
      const server = await ownServer(release, { config: `authorization ${JSON.stringify({ users })}` });
      const peer = await ownPeer(server.url, { user: 'admin', pass: password });
      await addOrders(peer);
      const as = (options, more) => connect(server, { auth: { user: 'app', password }, ...options }, more);
      return { server, peer, as };
    }

    it('receives under the only inbox prefix that the user has', async () => {
      const { peer, as } = await restricted({ subscribe: ['_INBOX_app.>'] });
      await failsWith(as().subscribe(ORDERS), 'AUTH_FAILED', 'inboxPrefix');
      await roundTrip(as({ inboxPrefix: '_INBOX_app' }), peer);
    });

    it('needs no permission for the stream once it is named', async () => {
      const api = ['INFO', 'MSG.NEXT'].map((each) => `$JS.API.CONSUMER.${each}.ORDERS.*`);
      const create = '$JS.API.CONSUMER.CREATE.ORDERS.own.orders';
      const { peer, as } = await restricted({ publish: ['orders', '$JS.ACK.ORDERS.>', create, ...api] });
      await failsWith(as().subscribe(ORDERS), 'AUTH_FAILED', 'name the stream');
      await roundTrip(as({ stream: 'ORDERS' }), peer, 'own');
      await peer.manager.streams.purge('ORDERS');
      await roundTrip(as({ stream: 'ORDERS', bind: true }), peer);
    });

    it('ends only the user of the connection that lacks a permission', async () => {
      const deny = ['$JS.API.CONSUMER.MSG.NEXT.*.no-pull', '$JS.ACK.*.no-ack.>', 'secret'];
      const { server, peer, as } = await restricted({ publish: { deny } });
      await peer.manager.streams.add({ name: 'SECRET', subjects: ['secret'] });
      const proxy = await startProxy(server.urls[transport]);
      const client = as({}, { url: proxy.url });
      const healthy = await client.subscribe(ORDERS);
      await peer.publish('orders', 3);
      for (const subscription of ['no-pull', 'no-ack']) {
        const { error } = await (
          await client.subscribe({ ...ORDERS, subscription, listener: () => undefined })
        ).closed;
        expect([error.code, error.message]).to.match(new RegExp(`^AUTH_FAILED,.*${subscription}`));
      }
      await failsWith(
        (await client.createProducer({ topic: 'secret' })).send('x'),
        'AUTH_FAILED',
        '"secret"',
      );
      healthy.acknowledge(await pull(healthy, 3));
      await healthy.flush();
      expect([proxy.dials, healthy.stats().reconnects]).to.deep.equal([1, 0]);
    });

    it('keeps the connection when it has all the subscriptions that the server allows', async () => {
      const server = await ownServer(release, { config: 'max_subscriptions: 2' });
      const peer = await ownPeer(server.url);
      await addOrders(peer);
      const logger = recordingLogger();
      const client = connect(server, {}, { logger });
      const first = await client.subscribe(ORDERS);
      await client.subscribe({ ...ORDERS, subscription: 'one-too-many' });
      await until(() => logger.lines.some(({ message }) => message.includes('maximum subscriptions')));
      await peer.publish('orders', 1);
      expect([texts(await pull(first, 1)), first.stats().reconnects]).to.deep.equal([['0'], 0]);
    });

    it("reaches a hub's domain through a leaf node", async () => {
      const port = await freePort();
      const hub = await ownServer(release, {
        domain: 'hub',
        config: `leafnodes { listen: "127.0.0.1:${port}" }`,
      });
      const remotes = JSON.stringify([{ url: `nats://127.0.0.1:${port}` }]);
      const leaf = await ownServer(release, {
        name: 'leaf',
        domain: 'edge',
        config: `leafnodes { remotes: ${remotes} }`,
      });
      const peer = await ownPeer(hub.url);
      await addOrders(peer);
      const client = connect(leaf, { domain: 'hub' });
      await until(() =>
        client.backlog(ORDERS).then(
          () => true,
          () => false,
        ),
      );
      await failsWith(connect(leaf).subscribe(ORDERS), 'TOPIC_NOT_FOUND', 'domain');
      await roundTrip(client, peer);
    });

    it("reaches another account's stream under an apiPrefix", async () => {
      const service = (subject) => ({ account: 'OWNER', subject });
      const accounts = {
        OWNER: {
          jetstream: 'enabled',
          users: [{ user: 'owner', password }],
          exports: [
            { service: '$JS.API.>', response_type: 'stream' },
            { service: '$JS.ACK.>' },
            { service: 'orders' },
          ],
        },
        GUEST: {
          users: [{ user: 'guest', password }],
          imports: [
            { service: service('$JS.API.>'), to: 'JS.owner.API.>' },
            { service: service('$JS.ACK.>') },
            { service: service('orders') },
          ],
        },
      };
      const server = await ownServer(release, { config: `accounts ${JSON.stringify(accounts)}` });
      const peer = await ownPeer(server.url, { user: 'owner', pass: password });
      await addOrders(peer);
      await roundTrip(
        connect(server, { auth: { user: 'guest', password }, apiPrefix: 'JS.owner.API' }),
        peer,
      );
    });

    it('outlasts a server that has all the connections that it allows', async () => {
      const server = await ownServer(release, { config: 'max_connections: 1' });
      const proxy = await startProxy(server.urls[transport]);
      const consumer = await connect(server, { createStream: true }, { url: proxy.url }).subscribe(ORDERS);
      const warnings = record(consumer, 'warning');
      Object.assign(proxy, { mode: 'refuse' }).cut();
      const squatter = await eventually(() => ownPeer(server.urls.tcp));
      proxy.mode = 'pass';
      await until(() => warnings.some(({ message }) => /maximum connections/i.test(message)), PATIENT);
      await squatter.close();
      await reconnected(consumer);
    });

    it('outlasts a short refusal of credentials that once worked', async () => {
      const good = await ownServer(release, { config: 'authorization { token: right }' });
      const refusing = await ownServer(release, {
        jetstream: false,
        config: 'authorization { token: other }',
      });
      const proxy = await startProxy(good.urls[transport]);
      const consumer = await connect(
        good,
        { createStream: true },
        { url: proxy.url, token: 'right' },
      ).subscribe(ORDERS);
      proxy.retarget(refusing.urls[transport]);
      proxy.cut();
      await until(() => proxy.dials > 3);
      proxy.retarget(good.urls[transport]);
      await reconnected(consumer);
    });
  });
}

describe('a leaf node of another release than its hub', () => {
  async function throughLeaf(leafRelease, hubRelease) {
    const port = await freePort();
    const hub = await ownServer(hubRelease, {
      domain: 'hub',
      config: `leafnodes { listen: "127.0.0.1:${port}" }`,
    });
    const config = `leafnodes { remotes: ${JSON.stringify([{ url: `nats://127.0.0.1:${port}` }])} }`;
    const leaf = await ownServer(leafRelease, { name: 'leaf', domain: 'edge', config });
    const peer = await ownPeer(hub.url);
    await peer.manager.streams.add({ name: 'ALL', subjects: ['a', 'b', 'c'] });
    for (const subject of ['c', 'a', 'b']) await peer.client.publish(subject, subject);
    const { connection } = await ownPeer(leaf.url);
    await until(() => connection.request('$JS.hub.API.INFO').catch(() => false), { everyMs: 20 });
    return { peer, client: openClient({ url: leaf.urls.tcp, protocol: jetstream({ domain: 'hub' }) }) };
  }
  const cursor = { topics: ['a', 'b'], subscriptionMode: 'NonDurable', initialPosition: 'Earliest' };

  it('refuses what an older hub cannot do, and leaves nothing on it', async () => {
    const { peer, client } = await throughLeaf('current', '2.9');
    await failsWith(client.subscribe(cursor), 'UNSUPPORTED', '2.10');
    await failsWith(client.subscribe({ topics: ['a', 'b'], subscription: 'work' }), 'UNSUPPORTED', '2.10');
    const failover = { topic: 'a', subscription: 'work', subscriptionType: 'Failover' };
    await failsWith(client.subscribe(failover), 'UNSUPPORTED', '2.11');
    expect(await peer.manager.consumers.list('ALL').next()).to.deep.equal([]);
  });

  it('does what a newer hub can do', async () => {
    const { client } = await throughLeaf('2.9', 'current');
    expect(texts(await pull(await client.subscribe(cursor), 2))).to.deep.equal(['a', 'b']);
  });
});
