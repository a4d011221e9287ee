// Builds a release of nats-server, by default the current one, into the user's cache directory, unless it is
// there, and prints its path.
import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { buildDirectory, BUILT_VERSIONS } from './nats-releases.js';

const [release = 'current'] = process.argv.slice(2);
const directory = buildDirectory(release);
const binary = join(directory, 'nats-server');
if (!existsSync(binary)) {
  const module = `github.com/nats-io/nats-server/v2@${BUILT_VERSIONS[release]}`;
  const { status, error } = spawnSync('go', ['install', module], {
    env: { ...process.env, GOBIN: directory },
    stdio: 'inherit',
  });
  if (error) console.error(`Building nats-server needs Go on the PATH: ${error.message}`);
  if (status !== 0) process.exit(1);
}
console.log(binary);
