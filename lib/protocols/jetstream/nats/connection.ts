// Core NATS on one socket: the handshake, inboxes, and requests.
// - Every inbox is fresh, so nothing meant for an earlier socket arrives here.
// - What is written while a frame is being read is sent when that frame ends. Other writers call `flush`.
import { platform } from '#platform';
import type { Link } from '../../../seam/link.js';
import { refuseForeignGreeting } from '../../../support/wrong-protocol.js';
import { permanent, MillraceError } from '../../../support/errors.js';
import { deferred } from '../../../support/promises.js';
import type { Authenticator } from './auth.js';
import { readStatus } from '../headers.js';
import { randomName } from '../names.js';
import { Outbox } from './outbox.js';
import { malformed, Parser, type RawMessage } from './parser.js';

export interface Reply {
  /** Empty unless the server itself answered, as with `503` when nobody serves the subject. */
  readonly status: string;
  readonly body: string;
}

export interface ReplyHandler {
  resolve(reply: Reply): void;
  /** The user may not publish to the subject. */
  reject(error: MillraceError): void;
}

interface ServerInfo {
  readonly version?: unknown;
  readonly max_payload?: unknown;
  readonly nonce?: string;
  readonly cluster?: string;
  readonly ldm?: boolean;
}

/** Time for what is on its way to arrive, before leaving a server in lame-duck mode. */
const LAME_DUCK_GRACE_MS = 500;

export class NatsSocket {
  readonly link: Link;
  readonly outbox: Outbox;
  /** Called after each frame's messages. */
  onFrameEnd: (() => void) | undefined;
  maxPayload = 0;
  isClustered = false;
  /** The server is about to shut down, and the link will soon be ended. */
  isLameDuck = false;
  readonly #prefix = `_INBOX.${randomName()}.`;
  readonly #subscribers = new Map<number, (message: Readonly<RawMessage>) => void>();
  readonly #requests = new Map<number, { subject: string; handler: ReplyHandler }>();
  readonly #greeted = deferred<ServerInfo>();
  readonly #accepted = deferred();
  #version = 0;
  #lastId = 0;

  static async open(link: Link, auth: Authenticator | undefined, name?: string): Promise<NatsSocket> {
    const socket = new NatsSocket(link);
    const { nonce = '' } = await socket.#greeted.promise;
    if (!socket.isAtLeast(2, 9))
      throw new MillraceError('UNSUPPORTED', 'Millrace needs nats-server 2.9 or later');
    const options = {
      verbose: false,
      protocol: 1,
      headers: true,
      no_responders: true,
      lang: 'millrace',
      name,
    };
    const connect = JSON.stringify({ ...options, auth_token: link.token, ...(await auth?.(nonce)) });
    socket.outbox.writeText(`CONNECT ${connect}\r\n`);
    socket.#subscribeTo('r.*', (message) => socket.#replied(message));
    socket.#send('PING');
    await socket.#accepted.promise;
    return socket;
  }

  private constructor(link: Link) {
    const parser = new Parser({
      message: (message) => this.#subscribers.get(message.sid)?.(message),
      line: (text) => this.#read(text),
    });
    let isFirstFrame = true;
    const wire = link.dial({
      frame: (bytes) => {
        if (isFirstFrame) refuseForeignGreeting(bytes, 'jetstream');
        isFirstFrame = false;
        try {
          parser.push(bytes);
        } finally {
          this.onFrameEnd?.();
        }
        this.outbox.flush();
      },
      // Before CONNECT, a server that wants credentials takes any other operation as their absence.
      probe: () => {
        if (this.#lastId > 0) this.#send('PING');
      },
    });
    this.link = link;
    this.outbox = new Outbox((frame) => wire.send(frame));
  }

  isAtLeast(major: number, minor: number): boolean {
    return this.#version >= major * 1000 + minor;
  }

  /** Publishes with an inbox of its own, for any number of answers. Gives the sid that ends the inbox. */
  ask(subject: string, body: string, subscriber: (message: Readonly<RawMessage>) => void): number {
    const inbox = String(this.#lastId + 1);
    const sid = this.#subscribeTo(inbox, subscriber);
    this.#publish(subject, this.#prefix + inbox, body);
    return sid;
  }

  /** The server sends no more to this inbox. What it has sent already still goes to the subscriber. */
  unsubscribe(sid: number): void {
    this.outbox.writeText(`UNSUB ${sid}\r\n`);
  }

  forget(sid: number): void {
    this.#subscribers.delete(sid);
  }

  /** Gives the reply subject for a message that the caller is about to publish to `subject`. */
  expectReply(subject: string, handler: ReplyHandler): string {
    this.#requests.set(++this.#lastId, { subject, handler });
    return `${this.#prefix}r.${this.#lastId}`;
  }

  /** The caller flushes. Rejects with TIMEOUT or AUTH_FAILED. */
  async request(subject: string, body: string): Promise<Reply> {
    const reply = deferred<Reply>();
    this.#publish(subject, this.expectReply(subject, reply), body);
    const id = this.#lastId;
    const cancelDeadline = this.link.after(this.link.timeoutMs, () => {
      this.#requests.delete(id);
      reply.reject(new MillraceError('TIMEOUT', `NATS did not answer ${subject} within connectTimeoutMs`));
    });
    return reply.promise.finally(cancelDeadline);
  }

  #subscribeTo(inbox: string, subscriber: (message: Readonly<RawMessage>) => void): number {
    this.#subscribers.set(++this.#lastId, subscriber);
    this.outbox.writeText(`SUB ${this.#prefix}${inbox} ${this.#lastId}\r\n`);
    return this.#lastId;
  }

  #publish(subject: string, replyTo: string, body: string): void {
    this.outbox.writeText(`PUB ${subject} ${replyTo} ${platform.encodeText(body).length}\r\n${body}\r\n`);
  }

  #send(operation: string): void {
    this.outbox.writeText(`${operation}\r\n`);
    this.outbox.flush();
  }

  #replied({
    frame: { bytes },
    subjectStart,
    subjectEnd,
    headersStart,
    dataStart,
    dataEnd,
  }: Readonly<RawMessage>): void {
    const id = Number(platform.decodeText(bytes, subjectStart + this.#prefix.length + 2, subjectEnd));
    const request = this.#requests.get(id);
    this.#requests.delete(id);
    request?.handler.resolve({
      status: readStatus(platform.decodeText(bytes, headersStart, dataStart)),
      body: platform.decodeText(bytes, dataStart, dataEnd),
    });
  }

  #read(line: string): void {
    if (line.startsWith('INFO ')) this.#informed(Object(JSON.parse(line.slice(5))) as ServerInfo);
    else if (line.startsWith('-ERR')) this.#refused(line.slice(5, 2000));
    else if (line === 'PING') this.#send('PONG');
    else if (line === 'PONG') this.#accepted.resolve();
    else if (line !== '+OK')
      throw malformed("an unknown operation. Check that the URL is NATS's WebSocket port");
  }

  #informed(info: ServerInfo): void {
    const [major = 0, minor = 0] = String(info.version).split('.', 2).map(Number);
    this.#version ||= major * 1000 + minor;
    this.maxPayload = Number(info.max_payload) || this.maxPayload;
    this.isClustered ||= info.cluster !== undefined;
    this.#greeted.resolve(info);
    if (!info.ldm || this.isLameDuck) return;
    this.isLameDuck = true;
    this.link.after(LAME_DUCK_GRACE_MS, () => {
      throw new MillraceError('CONNECTION_FAILED', 'The NATS server is shutting down (lame-duck mode)');
    });
  }

  /** The server survives some errors, but none that a consumer or producer could go on after. */
  #refused(reason: string): void {
    const text = `NATS answered ${reason}`;
    if (/permissions violation/i.test(reason)) {
      const error = permanent(new MillraceError('AUTH_FAILED', `${text}. Grant the user that permission`));
      for (const [id, { subject, handler }] of this.#requests) {
        if (!reason.includes(`Publish to ${JSON.stringify(subject)}`)) continue;
        this.#requests.delete(id);
        handler.reject(error);
        return;
      }
      throw error;
    }
    if (/authorization|authentication (expired|revoked)/i.test(reason)) {
      throw new MillraceError('AUTH_FAILED', `${text}. Check token, or auth in jetstream()`);
    }
    if (/maximum/i.test(reason)) throw new MillraceError('LIMIT_EXCEEDED', text);
    throw new MillraceError(/stale|timeout/i.test(reason) ? 'CONNECTION_FAILED' : 'PROTOCOL_ERROR', text);
  }
}
