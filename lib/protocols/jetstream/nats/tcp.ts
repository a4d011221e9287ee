// Reaches nats-server's client port.
// - The server speaks first, in plain text, unless it has `handshake_first` or stands behind a proxy that ends TLS.
//   Nothing tells these apart but silence, and a server may also be slow. So each further guess gets a socket of its
//   own, and the first to be greeted wins.
// - Where TLS is wanted, or was ever used, nothing is sent without it.
import { platform } from '#platform';
import type { Link, Socket, SocketHandler } from '../../../seam/link.js';
import { MillraceError } from '../../../support/errors.js';
import { show } from '../../../support/options.js';
import { deferred } from '../../../support/promises.js';
import { USE_CLIENT_PORT } from './errors.js';
import type { Dialer, ServerInfo } from './server.js';

const GREETING_MS = 300;
/** Fields of INFO that only another server is sent. */
const PEER_FIELDS = { lnoc: 'cluster', gateway: 'gateway', leafnode_urls: 'leaf node' };

const onceSecure = new WeakSet<URL>();

export const dialTcp: Dialer = async (link, handler, greeting) => {
  const { url } = link;
  const isTlsWanted = url.protocol === 'tls:' || link.hasTlsOptions || onceSecure.has(url);
  const { socket, secure } = await firstGreeted(link, handler, isTlsWanted);
  const info = await greeting;
  refusePeerPort(url, info);
  const isSecure = isTlsWanted || Boolean(info.tls_required);
  if (isSecure && !secure) {
    if (!info.tls_required && !info.tls_available) {
      const advice = 'Turn it on in the server, or use nats:// in a new client with no tls option';
      throw new MillraceError('CONNECTION_FAILED', `The NATS server at ${url.host} offers no TLS. ${advice}`);
    }
    await socket.startTls(serverName(url));
  }
  if (isSecure) onceSecure.add(url);
  return { socket, urlOf: (address) => advertisedUrl(address, url, isSecure) };
};

function firstGreeted(
  link: Link,
  handler: SocketHandler,
  isTlsWanted: boolean,
): Promise<{ socket: Socket; secure: boolean }> {
  const greeted = deferred<{ socket: Socket; secure: boolean }>();
  const sockets: Socket[] = [];
  let isGreeted = false;

  const listen = (secure: boolean): void => {
    const frame = (bytes: Uint8Array): void => {
      if (!isGreeted) {
        refuseOtherServer(link.url, bytes);
        isGreeted = true;
        for (const other of sockets) if (other !== socket) void other.close();
        greeted.resolve({ socket, secure });
      }
      handler.frame(bytes);
    };
    const closed = (): MillraceError | undefined => (isGreeted ? undefined : hungUp(link.url));
    const socket = link.dial({ ...handler, frame, closed }, { secure, servername: serverName(link.url) });
    const guessAgain = (): void => {
      if (isGreeted) return;
      if (isTlsWanted && !secure) listen(true);
      else sockets.push(identify(link, secure));
    };
    sockets.push(socket);
    void socket.opened.then(() => isGreeted || link.deadline(GREETING_MS, guessAgain));
  };
  listen(false);
  return greeted.promise;
}

/** Makes a silent server say what it is, which ends the link unless it is NATS after all. */
function identify(link: Link, secure: boolean): Socket {
  const { url } = link;
  const handler = {
    frame(bytes: Uint8Array) {
      refuseOtherServer(url, bytes);
      void socket.close();
    },
    probe: () => undefined,
    closed: () => hungUp(url),
  };
  const socket = link.dial(handler, { secure, servername: serverName(url) });
  void socket.opened.then(() => socket.send(`GET / HTTP/1.1\r\nHost: ${url.host}\r\n\r\n`));
  return socket;
}

function refuseOtherServer({ host }: URL, firstBytes: Uint8Array): void {
  const text = platform.decodeText(firstBytes, 0, Math.min(firstBytes.length, 1000));
  if ('INFO '.startsWith(text.slice(0, 5))) return;
  throw new MillraceError('PROTOCOL_ERROR', `${host} ${describeAnswer(text)}`);
}

function describeAnswer(text: string): string {
  const TLS_ALERT = '\x15';
  if (text.startsWith(TLS_ALERT)) return 'answered in TLS. Use tls:// for NATS, or wss:// for a WebSocket';
  if (!text.startsWith('HTTP/')) return `answered ${show(text)}, which is not NATS. ${USE_CLIENT_PORT}`;
  if (/websocket|upgrade required/i.test(text)) {
    return `is a WebSocket port. ${USE_CLIENT_PORT}, or ws:// or wss:// with protocol: jetstream()`;
  }
  return `answered in HTTP, as a monitoring, admin or WebSocket port does. ${USE_CLIENT_PORT}`;
}

function hungUp({ host }: URL): MillraceError {
  return new MillraceError(
    'CONNECTION_FAILED',
    `${host} closed the connection without a NATS greeting. Check that the server is running, and that this is ` +
      'its client port. Use tls:// if it starts with TLS, wss:// for a WebSocket, and pulsar:// for Pulsar',
  );
}

function refusePeerPort({ host }: URL, info: ServerInfo): void {
  const [, kind] = Object.entries(PEER_FIELDS).find(([field]) => field in info) ?? [];
  if (kind) throw new MillraceError('PROTOCOL_ERROR', `${host} is NATS's ${kind} port. ${USE_CLIENT_PORT}`);
}

/**
 * Servers advertise IP addresses, which certificates seldom list. Such a server must prove the name of the one that
 * advertised it, as with other NATS clients. That name travels as the URL's fragment.
 */
function advertisedUrl(address: string, from: URL, isSecure: boolean): URL | undefined {
  const href = `${isSecure ? 'tls' : 'nats'}://${address}`;
  if (!/^[\w.:[\]-]+:\d+$/.test(address) || !URL.canParse(href)) return undefined;
  const url = Object.assign(new URL(href), { username: from.username, password: from.password });
  const name = serverName(from) ?? from.hostname;
  if (isAddress(url.hostname) && !isAddress(name)) url.hash = name;
  return url;
}

function serverName({ hash }: URL): string | undefined {
  return hash.slice(1) || undefined;
}

function isAddress(host: string): boolean {
  return /^(\[.*|[\d.]+)$/.test(host);
}
