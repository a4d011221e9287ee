import { once } from 'node:events';
import { expect } from 'chai';
import { WebSocketServer } from 'ws';
import { startBroker } from '../../../lib/broker/index.js';
import { pulsar } from '../../../lib/protocols/pulsar/index.js';
import { afterSpec } from '../../support/cleanup.js';
import { openClient, record } from '../../support/clients.js';
import { failsWith, until } from '../../support/waiting.js';
import { ids, messageFrame } from './fake-link.js';

async function serve(onSocket) {
  const server = new WebSocketServer({ host: '127.0.0.1', port: 0 }).on('connection', onSocket);
  await once(server, 'listening');
  afterSpec(() => server.close());
  return `ws://127.0.0.1:${server.address().port}`;
}

async function bothFailWith(url, code, text) {
  const client = openClient({ url, protocol: pulsar() });
  await failsWith(client.subscribe({ topic: 'orders', subscription: 's' }), code, text);
  await failsWith(client.createProducer({ topic: 'orders' }), code, text);
}

describe('pulsar() with the wrong server', () => {
  it('says which protocol a nats:// URL needs', async () => {
    await failsWith(
      () => openClient({ url: 'nats://127.0.0.1:4222', protocol: pulsar() }),
      'INVALID_OPTION',
      'jetstream()',
    );
  });

  it('recognises the embedded broker', async () => {
    const broker = await startBroker();
    afterSpec(() => broker.close());
    await bothFailWith(broker.url, 'PROTOCOL_ERROR', 'leave the protocol option out');
  });

  it("recognises NATS's greeting", async () => {
    await bothFailWith(await serve((socket) => socket.send('INFO {}\r\n')), 'PROTOCOL_ERROR', 'jetstream()');
  });

  it('does not take an echo for Pulsar', async () => {
    const url = await serve((socket) => socket.on('message', (frame) => socket.send(frame)));
    await bothFailWith(url, 'PROTOCOL_ERROR');
  });

  it('names a message that cannot be parsed each time that it costs the connection', async () => {
    const answers = { isEndOfTopic: { endOfTopic: false }, permit: messageFrame({ payload: 7 }) };
    const url = await serve((socket) =>
      socket.on('message', (frame) => socket.send(JSON.stringify(answers[JSON.parse(frame).type]))),
    );
    const client = openClient({ url, protocol: pulsar() });
    const warnings = record(
      await client.subscribe({ topic: 'orders', subscription: 's', initialPosition: 'Latest' }),
      'warning',
    );
    await until(() => warnings.length >= 3);
    for (const { message } of warnings) expect(message).to.include(ids.plain).and.include('skip');
  });
});
