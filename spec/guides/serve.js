import { once } from 'node:events';
import { createServer } from 'node:http';
import { afterSpec } from '../support/cleanup.js';

/** An HTTP server on loopback, for one spec. */
export async function serve(handler) {
  const server = createServer(handler);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  afterSpec(() => server.close().closeAllConnections());
  return { port: server.address().port };
}
