// Listens, and turns each admitted socket into a session. Every socket is in `#arriving`, with a deadline, until
// it is a Peer, so `close` reaches them all.
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingMessage, type Server, STATUS_CODES } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { Duplex } from 'node:stream';
import { type WebSocket, WebSocketServer } from 'ws';
import { describeError, MillraceError } from '../support/errors.js';
import { limitExceeded } from '../support/limits.js';
import { consoleLogger } from '../support/logger.js';
import type { Timer } from '../support/promises.js';
import {
  isForPulsar,
  NOT_PULSAR,
  type Refusal,
  refuseOrigin,
  refuseRequest,
  tokenCheck,
} from './admission.js';
import { FaultPlan } from './faults.js';
import { FRAME_ALLOWANCE_BYTES, type Limits } from './limits.js';
import type { BrokerSettings } from './options.js';
import { Peer } from './peer.js';
import { type BrokerState, Session } from './session.js';
import { Store } from './store.js';

const REFUSED_BY_FAULT: Refusal = { status: 503, text: 'Refused, as faults.refuseConnections() asked.' };

export class BrokerServer {
  readonly state: BrokerState;
  readonly #settings: BrokerSettings;
  readonly #limits: Limits;
  readonly #http: Server;
  readonly #webSockets: WebSocketServer;
  readonly #arriving = new Map<Duplex, Timer>();
  readonly #peers = new Set<Peer>();
  #closed: Promise<void> | undefined;

  constructor(settings: BrokerSettings, limits: Limits) {
    this.#settings = settings;
    this.#limits = limits;
    this.state = {
      id: randomBytes(4).toString('hex'),
      maxMessageBytes: settings.maxMessageBytes,
      store: new Store(settings.maxBytes, limits),
      faults: new FaultPlan(this.#peers),
      consumers: new Map(),
      acceptsToken: tokenCheck(settings.token),
    };
    this.#webSockets = new WebSocketServer({
      noServer: true,
      clientTracking: false,
      maxPayload: settings.maxMessageBytes + FRAME_ALLOWANCE_BYTES,
    });
    this.#http = createServer((request, response) => {
      const { status, text } = refuseRequest(request);
      response.writeHead(status, { 'Content-Type': 'text/plain', Connection: 'close' }).end(text);
    });
    // Room above the limit, to tell those who are over it why.
    this.#http.maxConnections = 2 * limits.connections;
    this.#http.on('connection', (stream) => this.#arrive(stream));
    this.#http.on('upgrade', (request, stream, head) => this.#upgrade(request, stream, head));
  }

  /** Resolves with the URL. */
  async listen(): Promise<string> {
    const { host, port } = this.#settings;
    try {
      await once(this.#http.listen(port, host), 'listening');
    } catch (cause) {
      const text = `The broker could not listen on ${host}, port ${port} (${describeError(cause)})`;
      throw new MillraceError('CONNECTION_FAILED', `${text}. Choose another host or port`, { cause });
    }
    this.#http.on('error', (error) => consoleLogger.warn('millrace: the broker missed a connection', error));
    const bound = this.#http.address() as AddressInfo;
    const reachable = host === '0.0.0.0' ? '127.0.0.1' : host === '::' ? '::1' : host;
    return `ws://${reachable.includes(':') ? `[${reachable}]` : reachable}:${bound.port}`;
  }

  close(): Promise<void> {
    return (this.#closed ??= new Promise((resolve) => {
      this.#http.close(() => resolve());
      for (const stream of this.#arriving.keys()) this.#arrived(stream.destroy());
      for (const peer of this.#peers) peer.drop();
      this.state.store.close();
    }));
  }

  #arrive(stream: Duplex): void {
    const deadline = setTimeout(() => stream.destroy(), this.#limits.handshakeMs);
    this.#arriving.set(stream, deadline);
    stream.on('error', () => stream.destroy());
    stream.on('close', () => this.#arrived(stream));
  }

  #arrived(stream: Duplex): void {
    clearTimeout(this.#arriving.get(stream));
    this.#arriving.delete(stream);
  }

  #upgrade(request: IncomingMessage, stream: Duplex, head: Buffer): void {
    const refusal = this.state.faults.isRefusing
      ? REFUSED_BY_FAULT
      : refuseOrigin(request, this.#settings.allowedOrigins);
    if (refusal) stream.end(formatRefusal(refusal), () => stream.destroy());
    else
      this.#webSockets.handleUpgrade(request, stream, head, (socket) => this.#admit(socket, stream, request));
  }

  #admit(socket: WebSocket, stream: Duplex, request: IncomingMessage): void {
    const { connections, handshakeMs } = this.#limits;
    const peer = new Peer(socket, stream, handshakeMs);
    this.#arrived(stream);
    this.#peers.add(peer);
    socket.on('close', () => this.#peers.delete(peer));
    peer.listen(new Session(this.state, peer));
    // These are refused after the greeting, since a page cannot read why an upgrade was refused.
    if (isForPulsar(request)) {
      peer.dismiss(new MillraceError('UNSUPPORTED', NOT_PULSAR));
    } else if (this.#peers.size > connections) {
      peer.dismiss(limitExceeded("The broker's number of connections", this.#peers.size, connections));
    }
  }
}

function formatRefusal({ status, text }: Refusal): string {
  const headers = `Connection: close\r\nContent-Type: text/plain\r\nContent-Length: ${text.length}`;
  return `HTTP/1.1 ${status} ${STATUS_CODES[status] ?? ''}\r\n${headers}\r\n\r\n${text}`;
}
