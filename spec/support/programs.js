import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { afterSpec } from './cleanup.js';

/** Runs a script on the built package, and resolves with how it ended and what it printed. */
export async function runProgram(url, ...args) {
  const child = spawn(process.execPath, [fileURLToPath(url), ...args], {
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  afterSpec(() => child.kill('SIGKILL'));
  let output = '';
  child.stdout.on('data', (chunk) => (output += chunk));
  const [code, signal] = await once(child, 'close');
  return { code, signal, lines: output.split('\n').filter(Boolean) };
}
