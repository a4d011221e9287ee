// What the core lends a protocol for one connection attempt. A protocol does no I/O and keeps no timer but
// through its Link, so all that it started ends with the link.
import type { HttpRequest, HttpResponse } from '#platform';
import type { MillraceError } from '../support/errors.js';

export interface SocketHandler {
  /** One WebSocket message, text as its UTF-8 bytes. Throwing ends the link, by default with PROTOCOL_ERROR. */
  frame(bytes: Uint8Array): void;
  /** Sends something that the peer will answer. Called after `keepAliveMs` of silence. */
  probe(): void;
  /** Explains an HTTP status that refused the upgrade. Browsers never see one. */
  refused?(status: number): MillraceError | undefined;
}

/** One socket. Unless `close` ended it, its end ends the link and the link's other sockets. */
export interface Socket {
  /** Never rejects: a socket that fails to open ends the link instead. Frames may arrive before it is awaited. */
  readonly opened: Promise<void>;
  /** A string goes as a text frame, bytes as a binary one. Does nothing unless the socket is open. */
  send(frame: string | Uint8Array): void;
  /** Sends a text frame for each, in one write where the platform allows. */
  sendAll(frames: readonly string[]): void;
  /** Closes this socket cleanly and leaves the link up. No frame is passed on afterwards. */
  close(): Promise<void>;
}

/**
 * Once a link has ended, its handlers and timers are never called and the core stops waiting for the promises
 * of its session. A protocol may therefore leave those pending.
 */
export interface Link {
  readonly url: URL;
  readonly token: string | undefined;
  readonly keepAliveMs: number;
  /** How long one request to the broker may reasonably take: the client's `connectTimeoutMs`. */
  readonly timeoutMs: number;
  /** Asks the token function again, for a dial or request long after the link began. */
  renewToken(): Promise<void>;
  dial(handler: SocketHandler, target?: { url?: URL; headers?: Record<string, string> }): Socket;
  /** Uses the client's TLS settings. Rejects with CONNECTION_FAILED. The caller aborts it once it has settled. */
  http(request: HttpRequest, signal: AbortSignal): Promise<HttpResponse>;
  /** Calls back once, and returns a function that cancels. Throwing ends the link. */
  after(delayMs: number, callback: () => void): () => void;
  /** Reports a fault that the session survives. */
  warn(error: MillraceError): void;
  /** Ends the link. The core reconnects, unless the error is permanent or this was the first attempt. */
  fail(error: MillraceError): void;
}
