// Real nats-server processes on loopback, with JetStream on file storage in a temporary directory.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { freePort } from '../support/ports.js';
import { natsBinary } from './nats-releases.js';

const START_TIMEOUT_MS = 60_000;

// The shell prints the server's process id. Its watcher kills the server and deletes its storage once our end
// of the pipe closes, which happens however this process ends, `kill -9` included.
const GUARDED = `exec 3<&0
directory=$1; shift
"$0" "$@" & server=$!
echo $server
(read -r _ <&3; kill -9 $server; rm -rf "$directory") >/dev/null 2>&1 & watcher=$!
wait $server
kill $watcher`;

const directories = new Set();
process.on('exit', () => directories.forEach(remove));

function remove(directory) {
  directories.delete(directory);
  rmSync(directory, { recursive: true, force: true, maxRetries: 5 });
}

class NatsServer {
  #binary;
  #directory;
  #configure;
  #isStock;
  #ports;
  #exited = Promise.resolve();
  /** The server's process id, while it runs. */
  pid;
  /** The end of what the server has logged since it last started. */
  log = '';

  constructor(release, options) {
    this.name = options.name ?? 'nats';
    this.#isStock = options.stock;
    this.#binary = natsBinary(release);
    this.#directory = mkdtempSync(join(tmpdir(), 'millrace-nats-'));
    directories.add(this.#directory);
    this.reconfigure(options);
  }

  /** For its next start. */
  reconfigure({ jetstream = true, domain, limits = '', tls, config = '', websocket = '' }) {
    this.#configure = () => `
      server_name: ${this.name}
      listen: "127.0.0.1:${this.#ports.client}"
      lame_duck_grace_period: 5s
      lame_duck_duration: 30s
      ${jetstream ? `jetstream { store_dir: ${JSON.stringify(this.#directory)}${domain ? `, domain: ${domain}` : ''}\n${limits} }` : ''}
      websocket {
        host: 127.0.0.1
        port: ${this.#ports.websocket}
        ${tls ? `tls ${JSON.stringify(tls)}` : 'no_tls: true'}
        ${websocket}
      }
      ${config}`;
  }

  /** Resolves once it takes connections. After `kill` it comes back with the same URL and storage. */
  async start() {
    this.#ports ??= { client: await freePort(), websocket: await freePort() };
    const command = [this.#binary, this.#directory, ...this.#arguments()];
    const shell = spawn('sh', ['-c', GUARDED, ...command], { detached: true });
    this.log = '';
    this.#exited = once(shell, 'close').then(() => (this.pid = undefined));
    this.pid = Number(await once(shell.stdout, 'data'));
    let timer;
    const isReady = await new Promise((resolve) => {
      shell.stderr.on('data', (text) => {
        this.log = (this.log + text).slice(-100_000);
        if (this.log.includes('Server is ready')) resolve(true);
      });
      timer = setTimeout(resolve, START_TIMEOUT_MS, false);
      void this.#exited.then(() => resolve(false));
    });
    clearTimeout(timer);
    if (!isReady) {
      await this.stop();
      throw new Error(`nats-server did not start:\n${this.log}`);
    }
    [, this.url] = /websocket clients on (wss?:\/\/127\.0\.0\.1:\d+)/.exec(this.log) ?? [];
    this.urls = { ws: this.url, tcp: `nats://127.0.0.1:${this.#ports.client}` };
    return this;
  }

  /** Resolves once the process has gone. SIGINT is a clean shutdown. */
  async kill(signal = 'SIGKILL') {
    this.#signal(signal);
    await this.#exited;
  }

  async restart(signal) {
    await this.kill(signal);
    await this.start();
  }

  /** The server tells its clients to go elsewhere, and starts closing them five seconds later. */
  enterLameDuckMode() {
    this.#signal('SIGUSR2');
  }

  /** Kills it and deletes its storage. */
  async stop() {
    await this.kill();
    remove(this.#directory);
  }

  #arguments() {
    if (this.#isStock) return ['-js', '-sd', this.#directory, '-a', '127.0.0.1', '-p', this.#ports.client];
    const file = join(this.#directory, 'nats.conf');
    writeFileSync(file, this.#configure());
    return ['-c', file];
  }

  #signal(signal) {
    try {
      if (this.pid) process.kill(this.pid, signal);
    } catch (error) {
      if (error.code !== 'ESRCH') throw error;
    }
  }
}

/**
 * Starts one server of a release, such as '2.9' or 'current'. Its `url` is the WebSocket's, and `urls` has one for
 * each transport. `config` and `websocket` are extra lines for the configuration file and its websocket block,
 * `limits` are for its jetstream block, and `tls` holds that block's `cert_file`, `key_file` and the like. With `stock` it has no such file, and so no
 * WebSocket.
 */
export async function startNats(release, options = {}) {
  return new NatsServer(release, options).start();
}

/** Starts three servers, and resolves once they have elected a JetStream leader. */
export async function startNatsCluster(release, options = {}) {
  const ports = [await freePort(), await freePort(), await freePort()];
  const routes = JSON.stringify(ports.map((port) => `nats://127.0.0.1:${port}`));
  const servers = ports.map((port, index) => {
    const config = `cluster { name: millrace, listen: "127.0.0.1:${port}", routes: ${routes} }`;
    return new NatsServer(release, {
      ...options,
      name: `nats-${index}`,
      config: `${config}\n${options.config ?? ''}`,
    });
  });
  const stop = () => Promise.all(servers.map((server) => server.stop()));
  try {
    for (const server of servers) await server.start();
    const deadline = Date.now() + START_TIMEOUT_MS;
    while (!servers.some(({ log }) => /JetStream cluster (new )?metadata leader/.test(log))) {
      if (Date.now() > deadline)
        throw new Error(`The cluster elected no leader:\n${servers.map(({ log }) => log).join('\n')}`);
      await new Promise((resolve) => setTimeout(resolve, 50));
    }
  } catch (error) {
    await stop();
    throw error;
  }
  return { servers, urls: servers.map(({ url }) => url), stop };
}
