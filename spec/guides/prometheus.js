// Debian's Prometheus and promtool, on the files that the guide gives.
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterSpec } from '../support/cleanup.js';
import { until } from '../support/waiting.js';
import { freePort } from '../support/ports.js';
import { codeBlocks } from './start-guide.js';

const [CONFIG, RULES, SCALING] = codeBlocks('docs/guides/prometheus.md', ['yaml', 'promql']).map(
  ({ code }) => code,
);
export { SCALING };

function folderWith(files) {
  const folder = mkdtempSync(join(tmpdir(), 'millrace-prometheus-'));
  afterSpec(() => rmSync(folder, { recursive: true, force: true }));
  const all = { 'prometheus.yml': CONFIG, 'millrace-rules.yml': RULES, ...files };
  for (const [name, content] of Object.entries(all)) writeFileSync(join(folder, name), content);
  return folder;
}

/** Runs promtool beside the guide's files and these, and resolves with what it printed. */
export async function promtool(args, files) {
  return (await promisify(execFile)('promtool', args, { cwd: folderWith(files) })).stdout;
}

/** Scrapes this port with the guide's rules. Only the waits are shorter: seconds for minutes. */
export async function startPrometheus(workerPort) {
  const address = `127.0.0.1:${await freePort()}`;
  const cwd = folderWith({
    'prometheus.yml': CONFIG.replaceAll('15s', '3s').replace('localhost:9464', `127.0.0.1:${workerPort}`),
    'millrace-rules.yml': RULES.replaceAll(/(for: \d+)m/g, '$1s'),
  });
  const child = spawn(
    'prometheus',
    ['--config.file=prometheus.yml', '--storage.tsdb.path=data', `--web.listen-address=${address}`],
    { cwd, stdio: 'ignore' },
  );
  await once(child, 'spawn');
  const ended = once(child, 'close');
  afterSpec(() => (child.kill('SIGKILL'), ended));

  /** The samples that an expression gives now. */
  async function query(expression) {
    const response = await fetch(`http://${address}/api/v1/query?query=${encodeURIComponent(expression)}`);
    const { data } = await response.json();
    return data.result.map(({ metric, value }) => ({ labels: metric, value: Number(value[1]) }));
  }
  const eventually = (condition) => until(condition, { timeoutMs: 100_000, everyMs: 250 });
  await eventually(() =>
    fetch(`http://${address}/-/ready`).then(
      ({ ok }) => ok,
      () => false,
    ),
  );
  const alerts = async (selector = '') =>
    (await query(`ALERTS${selector}`)).map(({ labels }) => labels.alertname);
  return {
    query,
    /** Those that are pending or firing. */
    alerts,
    fires: (name) => eventually(async () => (await alerts('{alertstate="firing"}')).includes(name)),
    clears: (name) => eventually(async () => !(await alerts()).includes(name)),
    valueOf: async (expression) => (await eventually(async () => (await query(expression))[0])).value,
  };
}
