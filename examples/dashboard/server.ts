// A live dashboard: `npm run dashboard`. This process runs the broker, publishes orders and serves the page.
// The consumer runs in the page: see page/main.ts.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import { Client } from 'millrace';
import { startBroker } from 'millrace/broker';
import { nextOrder } from './orders.js';
import { type BrokerReport, OUTAGE_MS, SUBSCRIPTION, TOPIC } from './page/shared.js';
import { Relay } from './relay.js';

const ORDERS_PER_SECOND = 50;
/** Orders stop this long after the last page has gone. */
const UNWATCHED_MS = 3000;

const broker = await startBroker({ maxBytes: 32 * 1024 * 1024 });
const client = new Client({ url: broker.url });
const producer = await client.createProducer({ topic: TOPIC });
const relay = new Relay(broker.url);

let published = 0;
let watchedAt = -Infinity;
const publishing = setInterval(() => {
  if (performance.now() - watchedAt > UNWATCHED_MS) return;
  const { customer, text } = nextOrder();
  producer.send(text, { key: customer }).then(() => published++, console.error);
}, 1000 / ORDERS_PER_SECOND);

function report(): BrokerReport {
  watchedAt = performance.now();
  const { backlog = 0, unacked = 0 } = broker.stats(TOPIC, SUBSCRIPTION) ?? {};
  return { published, waiting: backlog - unacked };
}

const pageFile = (name: string) => fileURLToPath(new URL(`page/${name}`, import.meta.url));
const { outputFiles } = await build({
  entryPoints: [pageFile('main.ts')],
  bundle: true,
  format: 'esm',
  write: false,
  tsconfigRaw: {},
});

const routes: Record<string, () => [type: string, body: string | undefined]> = {
  'GET /': () => ['text/html', readFileSync(pageFile('index.html'), 'utf8')],
  'GET /style.css': () => ['text/css', readFileSync(pageFile('style.css'), 'utf8')],
  'GET /main.js': () => ['text/javascript', outputFiles[0]?.text],
  'GET /report': () => ['application/json', JSON.stringify(report())],
  'POST /cut': () => {
    relay.cut(OUTAGE_MS);
    return ['text/plain', 'Cut'];
  },
};

const server = createServer(({ method, url, headers }, response) => {
  const route = routes[`${method} ${url}`];
  const isForeign = headers.origin !== undefined && headers.origin !== `http://${headers.host}`;
  if (!route || isForeign) return void response.writeHead(route ? 403 : 404).end();
  const [type, body] = route();
  response.setHeader('Content-Type', `${type}; charset=utf-8`);
  response.setHeader('Content-Security-Policy', "default-src 'self'; img-src data:");
  response.end(body);
});
server.on('upgrade', (request, socket) => relay.pass(request, socket));
await once(server.listen(Number(process.env.PORT ?? 0), '127.0.0.1'), 'listening');
console.log(`Open http://127.0.0.1:${(server.address() as AddressInfo).port}/ (Ctrl-C stops it)`);

await Promise.race([once(process, 'SIGINT'), once(process, 'SIGTERM')]);
clearInterval(publishing);
server.close().closeAllConnections();
relay.cut(Infinity);
await client.close();
await broker.close();
