// `npm run pulsar [-- --port 8080 --binary-port 6650]`: prints a standalone broker's ws:// and pulsar:// URLs once it
// is ready, and runs until Ctrl-C.
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { startPulsar } from './pulsar-server.js';

try {
  const options = { port: { type: 'string' }, 'binary-port': { type: 'string' } };
  const { port = 0, 'binary-port': binaryPort = 0 } = parseArgs({ options }).values;
  console.error('Starting Pulsar...');
  const broker = await startPulsar({ port: Number(port), binaryPort: Number(binaryPort) });
  console.log(`${broker.url}\n${broker.binaryUrl}`);
  console.error(
    `The admin API shares the ws:// port, and the log is ${broker.logFile}. Ctrl-C stops the broker.`,
  );
  let interrupted = false;
  for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => (interrupted = true));
  while (!interrupted && broker.isRunning()) await sleep(200);
  await broker.stop();
  if (!interrupted) throw new Error('Pulsar ended unexpectedly.');
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
}
