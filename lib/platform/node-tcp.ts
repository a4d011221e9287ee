// A broker's own port: a TCP stream, which may start with TLS or turn to it later.
import { Buffer } from 'node:buffer';
import { connect, isIP, type OnReadOpts, type Socket } from 'node:net';
import { connect as connectTls, type ConnectionOptions } from 'node:tls';
import { describeFault, isCongested } from './node-streams.js';
import { ReadPacer } from './node-read-pacer.js';
import type { PlatformSocket, SocketEnd, SocketEvents, SocketRequest } from './platform.js';

const SLAB_BYTES = 64 * 1024;
const MIN_READ_BYTES = 16 * 1024;

export function openTcpSocket(
  request: SocketRequest,
  events: SocketEvents,
  now: () => number,
): PlatformSocket {
  const host = request.url.hostname.replace(/^\[|\]$/g, '');
  const onread = readInPlace((bytes) => {
    // Not under TLS, which hands over a record at a time, however many one read brought.
    pacer.read(bytes.length);
    read(bytes);
  });
  const plain = connect({ host, port: Number(request.url.port), noDelay: true, onread });
  if (request.isBackground) plain.unref();
  const pacer = new ReadPacer(plain, now);
  let stream: Socket = plain;
  let isWritable = false;
  let end: SocketEnd | undefined;

  const read = (bytes: Buffer): void => {
    events.heard();
    events.frame(bytes);
  };
  const watch = (socket: Socket): void => {
    socket.on('drain', () => events.drained());
    socket.on('error', (error) => (end ??= describeFault(error)));
    socket.on('close', () => {
      if (socket === stream) events.ended(end ?? { reason: 'closed by the server' });
    });
  };
  const startTls = (servername: string | undefined, secured: () => void): void => {
    const name = request.tls?.servername ?? servername ?? host;
    // An address is verified like a name, but may not be sent as one.
    const identity = { host: name, servername: isIP(name) ? undefined : name };
    isWritable = false;

    try {
      stream = connectTls({ ...(request.tls as ConnectionOptions), ...identity, socket: plain }, () => {
        isWritable = true;
        secured();
      });
      watch(stream.on('data', read));
    } catch (error) {
      plain.destroy(error as Error);
    }
  };
  const send = (frame: string | Uint8Array): void => {
    if (!isWritable || !stream.writable) return;
    pacer.sent();
    stream.write(frame);
  };

  watch(plain);
  plain.on('connect', () => {
    isWritable = true;
    if (request.secure) startTls(request.servername, () => events.opened());
    else events.opened();
  });
  return {
    send,
    sendAll(frames) {
      stream.cork();
      frames.forEach(send);
      stream.uncork();
    },
    isCongested: () => isCongested(stream),
    startTls,
    close: () => void stream[isWritable ? 'end' : 'destroy'](),
    destroy: () => void stream.destroy(),
  };
}

/** Reads one after another into slabs, which spares each read a buffer of its own and the work of a Readable. */
function readInPlace(read: (bytes: Buffer) => void): OnReadOpts {
  let room = Buffer.alloc(0);
  return {
    buffer: () => (room.length >= MIN_READ_BYTES ? room : (room = Buffer.allocUnsafeSlow(SLAB_BYTES))),
    callback(length, filled) {
      room = room.subarray(length);
      read((filled as Buffer).subarray(0, length));
      return true;
    },
  };
}
