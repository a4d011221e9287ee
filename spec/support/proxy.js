import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { afterSpec } from './cleanup.js';

/** A loopback TCP proxy in front of `targetUrl`, for network faults. It closes after the spec. */
export async function startProxy(targetUrl) {
  let target = new URL(targetUrl);
  const links = new Set();
  const proxy = {
    /** What happens to new connections: 'pass', 'refuse' or 'hang'. */
    mode: 'pass',
    dials: 0,
    get open() {
      return links.size;
    },
    retarget(url) {
      target = new URL(url);
    },
    /** Ends every connection abruptly. */
    cut() {
      for (const link of links) link.end();
    },
    /** Current connections stay open, but their bytes are lost: 'both' ways, 'up' to the broker or 'down'. */
    swallow(direction = 'both') {
      for (const link of links) link.swallowing = direction;
    },
  };

  const server = createServer({ noDelay: true }, (client) => {
    proxy.dials++;
    if (proxy.mode === 'refuse') return client.destroy();
    const upstream =
      proxy.mode === 'pass'
        ? connect({ port: target.port, host: target.hostname, noDelay: true })
        : undefined;
    const link = {
      swallowing: undefined,
      end() {
        links.delete(link);
        client.destroy();
        upstream?.destroy();
      },
    };
    const relay = (from, to, direction) => {
      const passes = () => link.swallowing !== 'both' && link.swallowing !== direction;
      from?.on('data', (bytes) => passes() && to?.write(bytes));
      from?.on('error', () => undefined); // 'close' follows
      from?.on('close', () => {
        if (!to || to.destroyed) link.end();
        else if (passes()) to.end();
      });
    };
    links.add(link);
    relay(client, upstream, 'up');
    relay(upstream, client, 'down');
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  afterSpec(() => {
    proxy.cut();
    server.close();
  });
  return Object.assign(proxy, { url: `${target.protocol}//127.0.0.1:${server.address().port}` });
}
