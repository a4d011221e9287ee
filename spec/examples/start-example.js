import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { expect } from 'chai';
import { until } from '../support/waiting.js';

const root = fileURLToPath(new URL('../..', import.meta.url));

export const startExample = (file, ...args) => startExampleWith({}, file, ...args);

/** Runs an example on the built package, as `npx tsx` would but in one process, so that signals go straight to it. */
export const startExampleWith = (variables, file, ...args) =>
  startNode(variables, '--import', 'tsx', `examples/${file}`, ...args);

export function startNode(variables, ...args) {
  const env = { ...process.env, BROKER_URL: '', ...variables };
  const child = spawn(process.execPath, args, { cwd: root, env });
  const output = { stdout: '', stderr: '' };
  for (const stream of ['stdout', 'stderr']) {
    child[stream].setEncoding('utf8').on('data', (text) => (output[stream] += text));
  }
  const ended = once(child, 'close').then(([code, signal]) => ({ ...output, code: code ?? signal }));
  return {
    ended,
    output,
    kill: (signal = 'SIGKILL') => child.kill(signal),
    printed: (text) => until(() => output.stdout.includes(text), { timeoutMs: 60_000 }),
    /** What it printed, once it has exited by itself without a complaint. */
    async lines() {
      const { code, stdout, stderr } = await ended;
      expect({ code, stderr }, stdout.slice(-2000)).to.deep.equal({ code: 0, stderr: '' });
      return stdout.trimEnd().split('\n');
    },
  };
}
