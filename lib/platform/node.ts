// The global is a getter, which each use would call.
import { Buffer } from 'node:buffer';
import { request as httpRequest } from 'node:http';
import { request as httpsRequest } from 'node:https';
import type { Socket as TcpSocket } from 'node:net';
import { availableParallelism } from 'node:os';
import { performance } from 'node:perf_hooks';
import type { SecureContextOptions } from 'node:tls';
import { WebSocket } from 'ws';
import { copyBytes } from './node-copy.js';
import { encodeFrames } from './node-frames.js';
import { ReadPacer } from './node-read-pacer.js';
import type {
  HttpRequest,
  HttpResponse,
  Platform,
  PlatformSocket,
  SocketEnd,
  SocketEvents,
  SocketRequest,
  TlsOptions,
} from './platform.js';
import { WorkerThread } from './worker-thread.js';

export type * from './platform.js';

const ADVICE_BY_CODE: readonly (readonly [RegExp, string])[] = [
  [
    /CERT|SIGNATURE/,
    "Check the broker's certificate, and the client's tls option (ca, servername, cert, key)",
  ],
  [/^EPROTO$|WRONG_VERSION/, 'If this port has no TLS, use ws://'],
  [/^HPE_/, "This is not a WebSocket port. On NATS, use the one in the server's websocket block"],
];
const MAX_HTTP_BODY_BYTES = 16 * 1024 * 1024;

// Taken at load, so that a user's fake timers cannot stop the executor.
const realSetImmediate = setImmediate;
const realNow = performance.now.bind(performance);

/** What `subarray` calls. It spares the checks of `Buffer.from`, one of which leaves JavaScript. */
const BufferView = Reflect.get(Buffer, Symbol.species) as new (
  ...view: Parameters<Platform['view']>
) => Buffer;

function asBuffer(bytes: Uint8Array): Buffer {
  return Buffer.isBuffer(bytes) ? bytes : Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
}

function openSocket(
  { url, headers, tls, maxFrameBytes }: SocketRequest,
  events: SocketEvents,
): PlatformSocket {
  const socket = new WebSocket(url, {
    ...(tls as SecureContextOptions),
    // With any room to buffer, a paused socket would go on reading.
    ...{ highWaterMark: 1 },
    headers,
    maxPayload: maxFrameBytes,
    perMessageDeflate: false,
  });
  const pacer = new ReadPacer(socket, realNow);
  /** Missing on a runtime that puts its own WebSocket in the place of `ws`, as Bun does. */
  let tcp: TcpSocket | undefined;
  let end: SocketEnd | undefined;

  socket.on('upgrade', (response) => (tcp = response.socket));
  socket.on('unexpected-response', (_request, { statusCode }) => {
    end ??= { status: statusCode, reason: `HTTP status ${statusCode ?? 0}` };
    socket.terminate();
  });
  socket.on('open', () => {
    // TLS hands over a record at a time, however many one read brought, so its chunks say nothing of wake-ups.
    if (url.protocol === 'ws:') tcp?.on('data', (chunk: Buffer) => pacer.read(chunk.length));
    events.opened();
  });
  socket.on('message', (data) => events.frame(data as Buffer));
  socket.on('error', (error: NodeJS.ErrnoException) => {
    const { code = '', message } = error;
    // NATS closes a stale connection with an illegal code; that is a lost connection like any other.
    const malformed = code.startsWith('WS_ERR_') && code !== 'WS_ERR_INVALID_CLOSE_CODE';
    const advice = ADVICE_BY_CODE.find(([codes]) => codes.test(code))?.[1];
    end ??= { malformed, reason: message.trim() || code, advice, cause: error };
    socket.terminate();
  });
  socket.on('close', (code) => events.ended(end ?? { reason: `closed with code ${code}` }));

  // Without compression `ws` queues nothing, so its own frames keep their order among those written here.
  const sendAll = (payloads: readonly (string | Uint8Array)[]): void => {
    if (socket.readyState !== WebSocket.OPEN) return;
    pacer.sent();
    if (tcp) tcp.write(encodeFrames(payloads));
    else for (const payload of payloads) socket.send(payload);
  };
  return {
    send: (payload) => sendAll([payload]),
    sendAll,
    close: () => socket.close(1000),
    destroy: () => socket.terminate(),
  };
}

function http(
  { method, url, headers, body }: HttpRequest,
  tls: TlsOptions | undefined,
  signal: AbortSignal,
): Promise<HttpResponse> {
  return new Promise((resolve, reject) => {
    const send = url.protocol === 'https:' ? httpsRequest : httpRequest;
    // No agent: a pooled socket would outlive the client.
    const options = { ...(tls as SecureContextOptions), method, headers, signal, agent: false };
    const request = send(url, options, (response) => {
      const chunks: Buffer[] = [];
      let length = 0;
      response.on('data', (chunk: Buffer) => {
        length += chunk.length;
        if (length > MAX_HTTP_BODY_BYTES) request.destroy(new Error('the response is too large'));
        else chunks.push(chunk);
      });
      response.on('error', reject);
      response.on('end', () => {
        const {
          statusCode: status = 0,
          headers: { location },
        } = response;
        resolve({ status, location, body: Buffer.concat(chunks).toString() });
      });
    });
    request.on('error', reject).end(body);
  });
}

export const platform: Platform = {
  isBrowser: false,
  cores: availableParallelism,
  workClock: realNow,
  nextTurn: (callback) => void realSetImmediate(callback),
  startThread: (request, onEnd) => new WorkerThread(request, onEnd),
  openSocket,
  http,
  allocate: (length) => Buffer.allocUnsafe(length),
  view: (buffer, offset, length) => new BufferView(buffer, offset, length),
  copyBytes,
  encodeText: (text) => Buffer.from(text),
  decodeText: (bytes, start, end) => asBuffer(bytes).toString(undefined, start, end),
  encodeBase64: (bytes) => asBuffer(bytes).toString('base64'),
  decodeBase64: (text) => Buffer.from(text, 'base64'),
};
