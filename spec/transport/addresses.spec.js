import { Agent, createServer } from 'node:http';
import { once } from 'node:events';
import { expect } from 'chai';
import { brokerUrls } from '../../lib/transport/addresses.js';
import { afterSpec } from '../support/cleanup.js';
import { openClient } from '../support/clients.js';
import { failsWith } from '../support/waiting.js';

describe('the url option', () => {
  const read = (value) => brokerUrls(value, 'url').join(' ');

  for (const [given, meant] of [
    ['nats://a', 'nats://a:4222'],
    [' NATS://a:1/\n', 'nats://a:1'],
    ['tls://[::1]', 'tls://[::1]:4222'],
    ['nats://a, tls://b:2,', 'nats://a:4222 tls://b:2'],
    ['nats://u:p,w@a,b', 'nats://u:p,w@a:4222 nats://u:p,w@b:4222'],
    ['nats://u:p@ss@a,nats://t@b', 'nats://u:p%40ss@a:4222 nats://t@b:4222'],
    ['pulsar://a:6650,b:6652/', 'pulsar://a:6650 pulsar://b:6652'],
    [['pulsar+ssl://a', new URL('pulsar+ssl://b:1')], 'pulsar+ssl://a:6651 pulsar+ssl://b:1'],
    ['ws://a,ws://b:1', 'ws://a/ ws://b:1/'],
    ['ws://a/x?next=1,ws://b', 'ws://a/x?next=1,ws://b'],
  ]) {
    it(`reads ${JSON.stringify(given)}`, () => expect(read(given)).to.equal(meant));
  }

  for (const [given, text] of [
    ['localhost:4222', 'nats://'],
    ['http://secret@a:8080', 'pulsar://'],
    ['nats://', 'malformed'],
    ['nats://a:99999', 'malformed'],
    ['nats://u:secret/#@a', 'percent-encode'],
    ['pulsar://a/public/secret', 'no path'],
    ['nats://a,pulsar://b', 'mix'],
    [['ws://a', 'nats://b'], 'mix'],
  ]) {
    it(`refuses ${JSON.stringify(given)}, and quotes none of it`, async () => {
      const error = await failsWith(() => read(given), 'INVALID_OPTION', text);
      expect(error.message).not.to.include('secret');
    });
  }

  it('refuses tls with pulsar://, which never has it', async () => {
    await failsWith(
      () => openClient({ url: 'pulsar://a', tls: { ca: 'pem' } }),
      'INVALID_OPTION',
      'pulsar+ssl://',
    );
  });
});

describe('a gateway that wants headers', () => {
  let url, keys;
  beforeEach(async () => {
    keys = [];
    const gateway = createServer((request, response) => {
      keys.push(request.headers['x-api-key']);
      response.writeHead(403).end();
    });
    await once(gateway.listen(0, '127.0.0.1'), 'listening');
    afterSpec(() => gateway.close());
    url = `ws://127.0.0.1:${gateway.address().port}`;
  });
  const refused = (client, text) => failsWith(client.createProducer({ topic: 't' }), 'AUTH_FAILED', text);

  it('gets them with the upgrade, fresh for each dial, through the agent', async () => {
    let dials = 0;
    const agent = new (class extends Agent {
      createConnection = (...request) => (dials++, super.createConnection(...request));
    })();
    await refused(openClient({ url, headers: { 'x-api-key': 'fixed' } }));
    const client = openClient({ url, agent, headers: async () => ({ 'x-api-key': `key-${dials}` }) });
    await refused(client);
    await refused(client);
    expect(keys).to.deep.equal(['fixed', 'key-0', 'key-1']);
  });

  it('gets none that would break the request, and no error quotes them', async () => {
    const headers = { 'x-api-key': 'secret\r\nhost: elsewhere' };
    const errors = [
      await failsWith(() => openClient({ url, headers }), 'INVALID_OPTION', 'headers'),
      await failsWith(() => openClient({ url, agent: {} }), 'INVALID_OPTION', 'agent'),
      await refused(openClient({ url, headers: () => headers }), 'headers function'),
      await refused(openClient({ url, headers: () => Promise.reject(new Error('vault')) }), 'vault'),
    ];
    expect(errors.join()).not.to.include('secret');
    expect(keys).to.deep.equal([]);
  });
});
