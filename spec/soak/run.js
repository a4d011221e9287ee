// npm run soak -- [messages] [cycles] [--smoke] [--scale F]
// Runs each phase against an embedded broker in another process. Fails if a message is lost or anything grows.
import { parseArgs } from 'node:util';
import { setFlagsFromString } from 'node:v8';
import { startChild } from '../bench/child.js';
import { progressLine } from '../bench/progress.js';
import { cyclesPhase } from './cycles.js';
import { findGrowth, findLeftovers, samplesTable } from './growth.js';
import { messagesPhase } from './messages.js';
import { takeSample } from './sample.js';

const BROKER = new URL('broker-process.js', import.meta.url);
const PHASES = { messages: messagesPhase, cycles: cyclesPhase };
const ROUNDS = 20;
const SMOKE_SCALE = 0.03;

/** Gives what went wrong. A sample follows each round, when the phase is at rest but still connected. */
async function soak(name, phase) {
  const progress = progressLine(ROUNDS);
  const { v8Flags = [] } = phase;
  for (const flag of v8Flags) setFlagsFromString(flag);
  const broker = startChild(BROKER, { execArgv: ['--expose-gc', ...v8Flags] });
  const samples = [];
  const sample = async (done, watched) => {
    const client = await takeSample(watched);
    samples.push({ done, client, broker: await broker.call('sample') });
  };
  try {
    const url = await broker.call('start', { maxBytes: phase.maxBytes });
    await sample('before');
    const running = await phase.start(url, broker);
    for (let round = 1; round <= ROUNDS; round++) {
      progress.step(name);
      await sample(await running.round(), running.watched);
    }
    const summary = await running.finish();
    await sample('closed');
    progress.clear();
    console.log(`## ${summary}\n`);
    return [
      ...findGrowth(samples.slice(1, -1), phase.allowedKiB),
      ...findLeftovers(samples[0], samples.at(-1)),
    ];
  } catch (error) {
    progress.clear();
    return [error.stack];
  } finally {
    console.log(`${samplesTable(name, samples)}\n`);
    await broker.stop();
  }
}

const { values, positionals } = parseArgs({
  options: { smoke: { type: 'boolean' }, scale: { type: 'string' } },
  allowPositionals: true,
});
const scale = Number(values.scale ?? (values.smoke ? SMOKE_SCALE : 1));
const names = Object.keys(PHASES).filter((name) => positionals.length === 0 || positionals.includes(name));
if (!globalThis.gc || !(scale >= SMOKE_SCALE) || !positionals.every((name) => Object.hasOwn(PHASES, name))) {
  console.error(`npm run soak -- [messages] [cycles] [--smoke] [--scale F], with F at least ${SMOKE_SCALE}`);
  process.exit(2);
}

for (const name of names) {
  const faults = await soak(name, PHASES[name](scale / ROUNDS, ROUNDS));
  if (faults.length > 0) {
    console.error(`The soak of ${name} failed:\n${faults.map((fault) => `- ${fault}`).join('\n')}`);
    // What leaked may keep the process alive.
    process.exit(1);
  }
}
console.log('Every message was handled, and nothing grew.');
