import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { until } from '../support/waiting.js';

const root = new URL('../..', import.meta.url);

/** Runs the dashboard's server. `stop` is a Ctrl-C, and gives the exit code and what went to standard error. */
export async function startDashboard() {
  const server = spawn(process.execPath, ['--import=tsx', 'examples/dashboard/server.ts'], { cwd: root });
  const closed = once(server, 'close');
  let output = '';
  let errors = '';
  server.stdout.on('data', (text) => (output += text));
  server.stderr.on('data', (text) => (errors += text));
  const [url] = await until(
    () => {
      if (server.exitCode !== null) throw new Error(`The dashboard ended:\n${errors}`);
      return /http:\S+/.exec(output);
    },
    { timeoutMs: 60_000 },
  );
  return {
    url,
    async stop() {
      server.kill('SIGINT');
      const [code] = await closed;
      return { code, errors };
    },
  };
}
