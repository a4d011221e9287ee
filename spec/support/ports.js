import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:net';

/** A port still looks free until its server has started, so none is given twice. */
const drawnPorts = new Set();

/** Below the range that outgoing connections use, one of which could take the port while its server is down. */
export async function freePort() {
  for (;;) {
    // `fetch` and browsers refuse 10080.
    const port = randomInt(10_081, 30_000);
    if (drawnPorts.has(port)) continue;
    drawnPorts.add(port);
    const probe = createServer().listen(port, '127.0.0.1');
    try {
      await once(probe, 'listening');
      await once(probe.close(), 'close');
      return port;
    } catch (error) {
      if (error.code !== 'EADDRINUSE') throw error;
    }
  }
}
