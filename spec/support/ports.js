// Ports for servers that must know theirs before they start, or keep it through a restart.
import { randomInt } from 'node:crypto';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { createServer } from 'node:net';

/** Below the range that outgoing connections use, one of which could take the port while its server is down. */
export async function freePort() {
  for (;;) {
    try {
      // `fetch` and browsers refuse 10080.
      return await claim(randomInt(10_081, 30_000));
    } catch (error) {
      if (error.code !== 'EADDRINUSE') throw error;
    }
  }
}

/** Gives a free port for each 0, and rejects if a chosen one is taken. */
export function claimPorts(wanted) {
  return Promise.all(wanted.map((port) => (port === 0 ? freePort() : claim(port))));
}

/**
 * A port looks free whenever its server is down, to this process and to specs that run beside it. So the UDP port of
 * the same number is held as a lock, until this process ends.
 */
async function claim(port) {
  const lock = createSocket('udp4').unref().bind(port, '127.0.0.1');
  await once(lock, 'listening');
  const probe = createServer().listen(port, '127.0.0.1');
  await once(probe, 'listening');
  await once(probe.close(), 'close');
  return port;
}
