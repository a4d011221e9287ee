// The nats-server builds that the specs run on, and where they are.
import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';

/** The releases that `install-nats.js` builds. Debian has 2.9. */
export const BUILT_VERSIONS = { '2.10': 'v2.10.27', 2.11: 'v2.11.17', current: 'v2.15.3' };

/** The oldest and the newest, unless the variable NATS_RELEASES lists others, as in `2.10,2.11`. */
export const NATS_RELEASES = process.env.NATS_RELEASES?.split(',') ?? ['2.9', 'current'];

/** Each release on one transport, in turn, unless the variable NATS_TRANSPORTS lists some for all, as in `ws,tcp`. */
export const NATS_TARGETS = NATS_RELEASES.flatMap((release, at) =>
  (process.env.NATS_TRANSPORTS?.split(',') ?? [at % 2 ? 'tcp' : 'ws']).map((transport) => [
    release,
    transport,
  ]),
);

export const isAtLeast = (release, minor) => release === 'current' || Number(release.split('.')[1]) >= minor;

export function buildDirectory(release) {
  const version = BUILT_VERSIONS[release];
  if (!version) throw new Error(`The release must be one of ${Object.keys(BUILT_VERSIONS).join(', ')}.`);
  return join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'millrace', `nats-server-${version}`);
}

/** The path of a release's binary. If it is missing, throws with the command that installs it. */
export function natsBinary(release) {
  const variable = `NATS_SERVER_${release.toUpperCase().replace('.', '_')}`;
  const [directories, install] =
    release === '2.9'
      ? [['/usr/sbin', ...(process.env.PATH ?? '').split(delimiter)], 'sudo apt-get install nats-server']
      : [[buildDirectory(release)], `node spec/brokers/install-nats.js ${release}`];
  const given = process.env[variable];
  const found = (given ? [given] : directories.map((directory) => join(directory, 'nats-server'))).find(
    existsSync,
  );
  if (found) return found;
  throw new Error(`nats-server (${release}) is missing. Run \`${install}\`, or set ${variable} to its path.`);
}
