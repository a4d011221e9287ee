import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { ratio } from './targets.js';

function importCase(id, title, names) {
  const program = `const startedAt = performance.now();
    for (const name of ${JSON.stringify(names)}) await import(name);
    console.log(performance.now() - startedAt);`;
  return {
    id,
    title,
    async measure() {
      const { stdout } = await promisify(execFile)(process.execPath, ['--input-type=module', '-e', program], {
        cwd: import.meta.dirname,
      });
      return { importMs: Number(stdout) };
    },
  };
}

const core = importCase('import-core', '`millrace`', ['millrace']);
const ours = importCase('import-ours', '`millrace` and `millrace/jetstream`', [
  'millrace',
  'millrace/jetstream',
]);
const peer = importCase('import-peer', 'nats.js for TCP and JetStream', [
  '@nats-io/transport-node',
  '@nats-io/jetstream',
]);

export default {
  id: 'start-up',
  title: 'Importing, in a new process',
  cases: [core, ours, peer],
  rows: [
    { id: 'import-time', title: "The time to import: nats.js's over ours", ...ratio('importMs', peer, ours) },
  ],
};
