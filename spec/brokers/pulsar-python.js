// Pulsar's official Python client, in a virtual environment that is made once.
import { execFile } from 'node:child_process';
import { existsSync, mkdirSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { CACHE } from './pulsar-install.js';
import { startPeer } from './pulsar-peer.js';

const VERSION = '3.13.0';
const SCRIPT = fileURLToPath(new URL('pulsar-peer.py', import.meta.url));
const run = promisify(execFile);

async function installedPython() {
  const home = join(CACHE, `python-pulsar-${VERSION}`);
  const pythonIn = (directory) => join(directory, 'bin', 'python');
  if (existsSync(pythonIn(home))) return pythonIn(home);

  console.error("Installing Pulsar's Python client. This happens once.");
  const draft = `${home}.${process.pid}`;
  mkdirSync(CACHE, { recursive: true });
  try {
    await run('python3', ['-m', 'venv', draft]);
    await run(pythonIn(draft), ['-m', 'pip', 'install', '--quiet', `pulsar-client[avro]==${VERSION}`]);
  } catch (cause) {
    rmSync(draft, { recursive: true, force: true });
    const advice =
      'It needs Python 3.10 or later: run `apt-get install python3-venv` or `brew install python`.';
    throw new Error(`Could not install pulsar-client from PyPI. ${advice}`, { cause });
  }
  rmSync(home, { recursive: true, force: true });
  renameSync(draft, home);
  return pythonIn(home);
}

export async function startPythonPeer(url) {
  return startPeer(await installedPython(), [SCRIPT, url]);
}
