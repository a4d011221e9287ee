import type { IncomingMessage } from 'node:http';
import { connect } from 'node:net';
import { type Duplex, pipeline } from 'node:stream';

/** Carries the page's WebSocket to the broker, so that it can be cut while the producer goes on. */
export class Relay {
  readonly #broker: URL;
  readonly #sockets = new Set<Duplex>();
  #downUntil = 0;

  constructor(brokerUrl: string) {
    this.#broker = new URL(brokerUrl);
  }

  pass({ headers }: IncomingMessage, socket: Duplex): void {
    if (performance.now() < this.#downUntil) return void socket.destroy();
    const upstream = connect({ host: this.#broker.hostname, port: Number(this.#broker.port), noDelay: true });
    const lines = Object.entries(headers).map(([name, value]) => `${name}: ${value}\r\n`);
    upstream.write(`GET / HTTP/1.1\r\n${lines.join('')}\r\n`);
    this.#sockets.add(socket);
    pipeline(socket, upstream, socket, () => this.#sockets.delete(socket));
  }

  /** Ends every connection, and refuses new ones for `ms`. */
  cut(ms: number): void {
    this.#downUntil = performance.now() + ms;
    for (const socket of this.#sockets) socket.destroy();
  }
}
