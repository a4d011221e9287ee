import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { afterSpec } from './cleanup.js';

const PORTIONS_A_SECOND = 50;
const realSetTimeout = setTimeout;

const waysOf = (direction) => (direction === 'both' ? ['up', 'down'] : [direction]);

/** Kafka names its own address in its answers, and a client goes there next. This names the proxy's port instead. */
function advertise(bytes, { hostname, port }, proxyPort) {
  const address = Buffer.from(`${hostname}\0\0\0\0`);
  address.writeInt32BE(Number(port), hostname.length);
  for (let at = bytes.indexOf(address); at >= 0; at = bytes.indexOf(address, at))
    bytes.writeInt32BE(proxyPort, at + hostname.length);
}

/** A loopback TCP proxy in front of `targetUrl`, or of a relay to it at the port `via`. It closes after the spec. */
export async function startProxy(targetUrl, { via } = {}) {
  let target = new URL(targetUrl);
  const links = new Set();
  const rates = { up: Infinity, down: Infinity };
  const proxy = {
    /** What happens to new connections: 'pass', 'refuse' or 'hang'. */
    mode: 'pass',
    dials: 0,
    swallowedBytes: 0,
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
    /** Limits every connection, now and later, 'both' ways, 'up' or 'down'. With Infinity the limit is lifted. */
    throttle(bytesPerSecond, direction = 'both') {
      for (const way of waysOf(direction)) rates[way] = bytesPerSecond;
    },
    /**
     * Current connections stay open, but their bytes are lost: 'both' ways, 'up' to the broker or 'down'. Calls add up,
     * since TCP never goes on after a gap. Only 'none' ends it.
     */
    swallow(direction = 'both') {
      for (const { lostWays } of links) {
        if (direction === 'none') lostWays.clear();
        else for (const way of waysOf(direction)) lostWays.add(way);
      }
    },
  };

  const server = createServer({ noDelay: true }, (client) => {
    proxy.dials++;
    if (proxy.mode === 'refuse') return client.destroy();
    const upstream =
      proxy.mode === 'pass'
        ? connect({ port: via ?? target.port, host: target.hostname, noDelay: true })
        : undefined;
    const link = {
      lostWays: new Set(),
      end() {
        links.delete(link);
        client.destroy();
        upstream?.destroy();
      },
    };
    const relay = (from, to, direction) => {
      const passes = () => !link.lostWays.has(direction);
      let freeAt = 0;
      from?.on('data', (bytes) => {
        if (direction === 'down' && target.protocol === 'kafka:')
          advertise(bytes, target, server.address().port);
        const portion = bytes.subarray(0, Math.ceil(rates[direction] / PORTIONS_A_SECOND));
        if (passes()) to?.write(portion);
        else proxy.swallowedBytes += portion.length;
        if (rates[direction] === Infinity) return;
        // The sender feels the limit, as on a real link. A late timer is made up for.
        const now = performance.now();
        freeAt = Math.max(freeAt, now - 100) + (portion.length * 1000) / rates[direction];
        from.pause();
        if (portion.length < bytes.length) from.unshift(bytes.subarray(portion.length));
        realSetTimeout(() => from.resume(), Math.max(0, freeAt - now));
      });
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
