// A real PostgreSQL on loopback, with its data in a temporary directory.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import pg from 'pg';
import { freePort } from '../support/ports.js';
import { until } from '../support/waiting.js';

const DEBIAN = '/usr/lib/postgresql';

function findPrograms() {
  const versions = existsSync(DEBIAN) ? readdirSync(DEBIAN) : [];
  const folders = [
    ...versions.map((version) => join(DEBIAN, version, 'bin')),
    ...process.env.PATH.split(delimiter),
  ];
  const found = folders.find((folder) =>
    ['initdb', 'postgres'].every((name) => existsSync(join(folder, name))),
  );
  if (found) return found;
  throw new Error(
    'PostgreSQL is missing. Install it (apt-get install postgresql), or put initdb and postgres on PATH',
  );
}

/** PostgreSQL refuses to run as root. */
function account() {
  if (process.getuid?.() !== 0) return {};
  const id = (flag) => Number(execFileSync('id', [flag, 'postgres']));
  return { uid: id('-u'), gid: id('-g') };
}

export async function startPostgres() {
  const programs = findPrograms();
  const folder = mkdtempSync(join(tmpdir(), 'millrace-postgres-'));
  const options = { ...account(), cwd: folder };
  if (options.uid) chownSync(folder, options.uid, options.gid);
  const setUp = ['-D', folder, '-U', 'postgres', '-A', 'trust', '-E', 'UTF8', '--no-locale', '--no-sync'];
  execFileSync(join(programs, 'initdb'), setUp, options);

  const port = String(await freePort());
  let server, exited;
  const quit = () => server.kill('SIGQUIT');
  async function launch() {
    // The machine itself never goes down here, so what was written without a sync is safe.
    const flags = ['-D', folder, '-h', '127.0.0.1', '-p', port, '-k', '', '-F'];
    server = spawn(join(programs, 'postgres'), flags, { ...options, stdio: ['ignore', 'ignore', 'pipe'] });
    exited = once(server, 'close');
    let log = '';
    server.stderr.on('data', (text) => (log = (log + text).slice(-10_000)));
    await until(() => log.includes('ready to accept') || server.stderr.closed, {
      timeoutMs: 60_000,
      everyMs: 20,
    });
    if (server.stderr.closed) throw new Error(`PostgreSQL did not start:\n${log}`);
  }
  await launch();
  process.on('exit', quit);

  const database = {
    url: `postgres://postgres@127.0.0.1:${port}/postgres`,
    async connect() {
      const connection = new pg.Client(database.url).on('error', () => undefined);
      await connection.connect();
      return connection;
    },
    async rows(text, values) {
      const connection = await database.connect();
      return (await connection.query(text, values).finally(() => connection.end())).rows;
    },
    /** Ends every connection at once. The next start has to recover from the log. */
    async crash() {
      quit();
      await exited;
    },
    restart: launch,
    async stop() {
      process.off('exit', quit);
      await database.crash();
      rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
    },
  };
  return database;
}
