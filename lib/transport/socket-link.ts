import { type HttpRequest, type HttpResponse, platform } from '#platform';
import type { Link, Socket, SocketHandler } from '../seam/link.js';
import { permanent, isPermanent, MillraceError, toMillraceError } from '../support/errors.js';
import { MAX_FRAME_BYTES } from '../support/limits.js';
import type { Timer } from '../support/promises.js';
import type { ConnectionSettings } from './settings.js';
import { WatchedSocket, type SocketOwner } from './watched-socket.js';
import { fetchToken } from './token.js';

export interface LinkEvents {
  warning(error: MillraceError): void;
  ended(error: MillraceError): void;
}

/**
 * One connection attempt and all that it owns: sockets, timers, requests and promises waited for.
 * It ends once, and nothing of it is left afterwards.
 */
export class SocketLink implements Link, SocketOwner {
  readonly url: URL;
  readonly keepAliveMs: number;
  readonly timeoutMs: number;
  readonly #settings: ConnectionSettings;
  readonly #events: LinkEvents;
  readonly #sockets = new Set<WatchedSocket>();
  readonly #cleanups = new Set<(error: MillraceError) => void>();
  #token: string | undefined;
  #failure: MillraceError | undefined;

  constructor(url: URL, settings: ConnectionSettings, events: LinkEvents) {
    this.url = url;
    this.keepAliveMs = settings.keepAliveMs;
    this.timeoutMs = settings.connectTimeoutMs;
    this.#settings = settings;
    this.#events = events;
  }

  get token(): string | undefined {
    return this.#token;
  }

  /** Why the link ended, once it has. */
  get failure(): MillraceError | undefined {
    return this.#failure;
  }

  async renewToken(): Promise<void> {
    this.#token = await this.guard(fetchToken(this.#settings.token));
  }

  dial(handler: SocketHandler, { url = this.url, headers }: Parameters<Link['dial']>[1] = {}): Socket {
    if (this.#failure) throw this.#failure;
    const request = { url, headers, tls: this.#settings.tls, maxFrameBytes: MAX_FRAME_BYTES };
    const socket = new WatchedSocket(request, handler, this);
    this.#sockets.add(socket);
    return socket;
  }

  forget(socket: WatchedSocket): void {
    this.#sockets.delete(socket);
  }

  http(request: HttpRequest, signal: AbortSignal): Promise<HttpResponse> {
    return this.guard(platform.http(request, this.#settings.tls, signal));
  }

  after(delayMs: number, callback: () => void): () => void {
    let timer: Timer | undefined;
    const cancel = (): void => {
      clearTimeout(timer);
      this.#cleanups.delete(cancel);
    };
    if (!this.#failure) {
      this.#cleanups.add(cancel);
      timer = setTimeout(() => {
        cancel();
        try {
          callback();
        } catch (error) {
          this.fail(toMillraceError(error, 'PROTOCOL_ERROR', 'The session failed'));
        }
      }, delayMs);
    }
    return cancel;
  }

  /** Settles as `work` does, or rejects when the link ends. */
  guard<T>(work: Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      if (this.#failure) reject(this.#failure);
      else this.#cleanups.add(reject);
      void work
        .then(resolve, (error: unknown) =>
          reject(this.#redact(toMillraceError(error, 'CONNECTION_FAILED', 'A request to the broker failed'))),
        )
        .then(() => this.#cleanups.delete(reject));
    });
  }

  warn(error: MillraceError): void {
    if (!this.#failure) this.#events.warning(this.#redact(error));
  }

  fail(error: MillraceError): void {
    if (this.#failure) return;
    const failure = (this.#failure = this.#redact(error));
    for (const socket of this.#sockets) socket.destroy();
    for (const cleanup of this.#cleanups) cleanup(failure);
    this.#cleanups.clear();
    this.#events.ended(failure);
  }

  /** Runs the closing handshake on every socket. */
  async closeSockets(): Promise<void> {
    await Promise.all(Array.from(this.#sockets, (socket) => socket.close()));
  }

  /** A server may quote the token back. One of a few letters is no secret, and would match ordinary words. */
  #redact(error: MillraceError): MillraceError {
    const token = this.#token;
    if (token === undefined || token.length < 8 || !error.message.includes(token)) return error;
    const redacted = new MillraceError(error.code, error.message.replaceAll(token, '<token>'));
    return isPermanent(error) ? permanent(redacted) : redacted;
  }
}
