// A loopback server that speaks just enough of Pulsar's binary protocol, for faults that a real broker cannot be
// made to show. It has one topic, whose entries go to the latest consumer while that has permits.
import { once } from 'node:events';
import { createServer } from 'node:net';
import { createServer as createTlsServer } from 'node:tls';
import {
  encodeCommand,
  enterCommand,
  FrameSplitter,
  readCommand,
} from '../../../../lib/protocols/pulsar/binary/wire/frames.js';
import { Reader } from '../../../../lib/protocols/pulsar/binary/wire/protobuf.js';
import { afterSpec } from '../../../support/cleanup.js';
import { openClient, recordingLogger } from '../../../support/clients.js';
import { withEntry } from './entries.js';

export const LEDGER = 7;

/** Listens on a free port until the spec ends, and gives its `host:port`. */
export async function listen(server) {
  const sockets = new Set();
  server.on('connection', (socket) => sockets.add(socket.on('error', () => undefined)));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  afterSpec(() => {
    for (const socket of sockets) socket.destroy();
    server.close();
  });
  return `127.0.0.1:${server.address().port}`;
}

/** `script` replaces the handlers of commands. Each is given `(body, peer, usual)`. */
export async function startScriptedBroker(script = {}, { tls } = {}) {
  const log = [];
  const waiting = [];
  let stored = 0;
  const succeed = ({ requestId }, peer) => peer.send('success', { requestId });

  const usual = {
    connect: (_, peer) => peer.send('connected', { serverVersion: 'scripted', protocolVersion: 21 }),
    ping: (_, peer) => peer.send('pong', {}),
    partitions: ({ requestId }, peer) => peer.send('partitionsResponse', { requestId, partitions: 0 }),
    lookup: ({ requestId }, peer) =>
      peer.send('lookupResponse', { requestId, response: 'Connect', ...broker.addresses }),
    subscribe(body, peer) {
      broker.consumer = { id: body.consumerId, peer, permits: 0 };
      succeed(body, peer);
    },
    flow({ messagePermits }) {
      broker.consumer.permits += messagePermits;
      dispatch();
    },
    ack: ({ consumerId, requestId }, peer) => peer.send('ackResponse', { consumerId, requestId }),
    consumerStats: ({ requestId }, peer) => peer.send('consumerStatsResponse', { requestId, backlog: 0 }),
    closeConsumer: succeed,
  };

  function dispatch() {
    const { consumer } = broker;
    while (consumer?.permits > 0 && waiting.length > 0) {
      const { bytes, cost, ...fields } = waiting.shift();
      consumer.permits -= cost;
      consumer.peer.write(withEntry(encodeCommand('message', { consumerId: consumer.id, ...fields }), bytes));
    }
  }

  function serve(socket) {
    const peer = {
      socket,
      write: (bytes) => socket.write(bytes),
      send: (name, body) => peer.write(encodeCommand(name, body)),
      refuse: ({ requestId = -1 }, error, message = 'no') =>
        peer.send('error', { requestId, error, message }),
    };
    const frames = new FrameSplitter((bytes, start, end) => {
      const reader = new Reader(bytes, start, end);
      const { name, body } = readCommand(enterCommand(reader), reader);
      log.push({ name, body });
      (script[name] ?? usual[name])?.(body, peer, () => usual[name](body, peer));
    });
    broker.peers.push(peer);
    socket.setNoDelay().on('data', (bytes) => frames.push(bytes));
    socket.on('error', () => undefined);
  }

  const host = await listen(tls ? createTlsServer(tls, serve) : createServer(serve));
  const url = `${tls ? 'pulsar+ssl' : 'pulsar'}://${host}`;
  const logger = recordingLogger();
  const broker = {
    url,
    host,
    addresses: tls ? { brokerServiceUrlTls: url } : { brokerServiceUrl: url },
    peers: [],
    consumer: undefined,
    /** The bodies of the commands of one kind that have come. */
    got: (name) => log.filter((command) => command.name === name).map(({ body }) => body),
    /** The entry ids that were acked whole. */
    acked: () =>
      broker
        .got('ack')
        .flatMap(({ messageIds }) => messageIds)
        .filter(({ ackSet }) => !ackSet)
        .map(({ entryId }) => entryId),
    /** `cost` is in permits. The other fields are those of MESSAGE. */
    store(bytes, { cost = 1, entryId = stored++, ...fields } = {}) {
      waiting.push({ bytes, cost, messageId: { ledgerId: LEDGER, entryId, partition: -1 }, ...fields });
      dispatch();
    },
    warnings: () => logger.lines.filter(({ level }) => level === 'warn').map(({ message }) => message),
    connect: (options) => openClient({ url, logger, ...options }),
    subscribe: (options, clientOptions) =>
      broker.connect(clientOptions).subscribe({ topic: 'orders', subscription: 'work', ...options }),
  };
  return broker;
}
