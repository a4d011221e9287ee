// Builds the current nats-server into the user's cache directory, unless it is there, and prints its path.
import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { CURRENT_DIRECTORY, CURRENT_VERSION } from './nats-releases.js';

const binary = join(CURRENT_DIRECTORY, 'nats-server');
if (!existsSync(binary)) {
  const { status, error } = spawnSync(
    'go',
    ['install', `github.com/nats-io/nats-server/v2@${CURRENT_VERSION}`],
    {
      env: { ...process.env, GOBIN: CURRENT_DIRECTORY },
      stdio: 'inherit',
    },
  );
  if (error) console.error(`Building nats-server needs Go on the PATH: ${error.message}`);
  if (status !== 0) process.exit(1);
}
console.log(binary);
