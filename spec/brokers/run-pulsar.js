// `npm run pulsar [-- --port 8080]`: prints a standalone broker's URL once it is ready, and runs until Ctrl-C.
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { startPulsar } from './pulsar-server.js';

try {
  const { port } = parseArgs({ options: { port: { type: 'string' } } }).values;
  console.error('Starting Pulsar...');
  const broker = await startPulsar({ port: Number(port ?? 0) });
  console.log(broker.url);
  console.error(`The admin API shares that port, and the log is ${broker.logFile}. Ctrl-C stops the broker.`);
  let interrupted = false;
  for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => (interrupted = true));
  while (!interrupted && broker.isRunning()) await sleep(200);
  await broker.stop();
  if (!interrupted) throw new Error('Pulsar ended unexpectedly.');
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
}
