// The nats-server builds that the specs run on, and where they are.
import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';

export const CURRENT_VERSION = 'v2.15.3';

const cache = process.env.XDG_CACHE_HOME || join(homedir(), '.cache');
export const CURRENT_DIRECTORY = join(cache, 'millrace', `nats-server-${CURRENT_VERSION}`);

const releases = {
  2.9: {
    variable: 'NATS_SERVER_2_9',
    directories: ['/usr/sbin', ...(process.env.PATH ?? '').split(delimiter)],
    install: 'sudo apt-get install nats-server',
  },
  current: {
    variable: 'NATS_SERVER_CURRENT',
    directories: [CURRENT_DIRECTORY],
    install: 'node spec/brokers/install-nats.js',
  },
};

export const NATS_RELEASES = Object.keys(releases);

/** The path of a release's binary. If it is missing, throws with the command that installs it. */
export function natsBinary(release) {
  const { variable, directories, install } = releases[release];
  const given = process.env[variable];
  const found = (given ? [given] : directories.map((directory) => join(directory, 'nats-server'))).find(
    existsSync,
  );
  if (found) return found;
  throw new Error(`nats-server (${release}) is missing. Run \`${install}\`, or set ${variable} to its path.`);
}
