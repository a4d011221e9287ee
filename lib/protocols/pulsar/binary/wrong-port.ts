// Says what answered, when it was not Pulsar's binary port.
import type { Buffer } from 'node:buffer';
import { MillraceError } from '../../../support/errors.js';

const ADVICE = "Use the broker's own port: by default 6650 with pulsar://, and 6651 with pulsar+ssl://";
const STRANGERS: readonly (readonly [(start: string) => boolean, string])[] = [
  [(start) => start.startsWith('INFO'), 'is a NATS server. Use nats://'],
  [(start) => start.startsWith('HTTP'), `answered in HTTP, as an admin or WebSocket port does. ${ADVICE}`],
  [(start) => start.startsWith('\x15\x03'), 'answered in TLS. Use pulsar+ssl://'],
];

/** Throws unless a connection's first bytes can begin a frame, whose size is far below 2^24. */
export function refuseStranger(firstBytes: Buffer, { host }: URL): void {
  if (firstBytes[0] === 0) return;
  const start = firstBytes.toString('latin1', 0, 4);
  const [, finding = `does not speak Pulsar's binary protocol. ${ADVICE}`] =
    STRANGERS.find(([matches]) => matches(start)) ?? [];
  throw new MillraceError('PROTOCOL_ERROR', `${host} ${finding}`);
}

export function closedUnanswered({ host, protocol }: URL): MillraceError {
  const suspects =
    protocol === 'pulsar:'
      ? "Pulsar's admin (HTTP) port does that, and so does a TLS port, which needs pulsar+ssl://"
      : "Pulsar's admin (HTTPS) port does that, and so does a broker that wants a client certificate in tls.cert";
  return new MillraceError(
    'CONNECTION_FAILED',
    `${host} closed the connection without an answer. ${suspects}. ${ADVICE}`,
  );
}
