import { fork } from 'node:child_process';
import { once } from 'node:events';
import Pulsar from '../../lib/pulsar-client/index.js';
import { pulsarAddon } from '../brokers/pulsar-addon.js';
import { pulsarHarness } from '../brokers/pulsar-harness.js';
import { afterSpec } from '../support/cleanup.js';
import { runProgram } from './kit.js';

export async function sharedBroker() {
  const harness = pulsarHarness({ binary: true });
  await harness.start();
  return { serviceUrl: harness.url, adminUrl: harness.adminUrl };
}

/** Gives the warnings and errors that are logged during this spec. */
export function captureLog() {
  const lines = [];
  Pulsar.Client.setLogHandler(
    (level, _file, _line, message) => level >= Pulsar.LogLevel.WARN && lines.push(message),
  );
  afterSpec(() => Pulsar.Client.setLogHandler(null));
  return lines;
}

/** A process for each program, so that a crash of the add-on fails one spec. */
async function runOnAddon(name, broker) {
  const { path, env } = await pulsarAddon();
  const child = fork(new URL('run-addon.js', import.meta.url), [path], {
    env: { ...process.env, ...env },
    execArgv: [],
  });
  afterSpec(() => child.kill('SIGKILL'));
  child.send({ name, broker });
  const crash = once(child, 'exit').then(([code, signal]) => [
    { failure: `It ended with ${code ?? signal}` },
  ]);
  const [{ result, failure }] = await Promise.race([once(child, 'message'), crash]);
  if (failure) throw new Error(`The program failed on the add-on. ${failure}`);
  return result;
}

/** Resolves with what one of the named programs gives on each. */
export async function runOnBoth(name, program, broker) {
  captureLog();
  const [theirs, ours] = await Promise.all([runOnAddon(name, broker), runProgram(program, Pulsar, broker)]);
  return { theirs, ours };
}
