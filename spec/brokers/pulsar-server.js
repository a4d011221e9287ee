// A standalone Pulsar on loopback, with its data in a temporary directory. Neither outlives this process.
import { spawn } from 'node:child_process';
import { createHmac, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { closeSync, mkdtempSync, openSync, readFileSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { claimPorts } from '../support/ports.js';
import { GUARDIAN } from './java.js';
import { HOW_TO_INSTALL, pulsarClasspath } from './pulsar-install.js';

const START_TIMEOUT_MS = 240_000;

export const JAVA_OPTIONS = [
  '-Xmx768m',
  '-XX:MaxDirectMemorySize=768m',
  '-XX:+UseSerialGC',
  '-XX:TieredStopAtLevel=1',
  '-Dio.netty.tryReflectionSetAccessible=true',
  '-Djava.net.preferIPv4Stack=true',
  // A zone with an offset, as many real servers have.
  '-Duser.timezone=Asia/Kolkata',
  ...[
    'java.base/java.io',
    'java.base/java.nio',
    'java.base/java.util.zip',
    'java.base/jdk.internal.misc',
    'java.base/jdk.internal.platform',
    'java.base/sun.net',
    'java.management/sun.management',
    'jdk.management/com.sun.management.internal',
  ].map((name) => `--add-opens=${name}=ALL-UNNAMED`),
];

export const SETTINGS = {
  clusterName: 'standalone',
  webSocketServiceEnabled: true,
  // Room for the broker's largest message, 5 MiB, in base64.
  webSocketMaxTextFrameSize: 8 * 1024 * 1024,
  loadManagerClassName: 'org.apache.pulsar.broker.loadbalance.NoopLoadManager',
  loadBalancerEnabled: false,
  brokerDeleteInactiveTopicsEnabled: false,

  bindAddress: '127.0.0.1',
  advertisedAddress: '127.0.0.1',
  allowLoopback: true,
  listeningInterface: process.platform === 'darwin' ? 'lo0' : 'lo',

  managedLedgerDefaultEnsembleSize: 1,
  managedLedgerDefaultWriteQuorum: 1,
  managedLedgerDefaultAckQuorum: 1,
  // Keeps acked messages, so that a seek can return to them.
  defaultRetentionTimeInMinutes: 60,
  defaultRetentionSizeInMB: 256,
  nettyMaxFrameSizeBytes: 5 * 1024 * 1024 + 10_240,
  journalSyncData: false,
  journalMaxGroupWaitMSec: 1,
  diskUsageThreshold: 0.999,
  diskUsageWarnThreshold: 0.999,
  ledgerStorageClass: 'org.apache.bookkeeper.bookie.storage.ldb.DbLedgerStorage',
  dbStorage_writeCacheMaxSizeMb: 64,
  dbStorage_readAheadCacheMaxSizeMb: 32,
};

function signToken(secret, claims) {
  const encode = (part) => Buffer.from(JSON.stringify(part)).toString('base64url');
  const signed = `${encode({ alg: 'HS256' })}.${encode(claims)}`;
  return `${signed}.${createHmac('sha256', secret).update(signed).digest('base64url')}`;
}

function tokenSettings(secret) {
  return {
    authenticationEnabled: true,
    authenticationProviders: 'org.apache.pulsar.broker.authentication.AuthenticationProviderToken',
    tokenSecretKey: `data:;base64,${secret.toString('base64')}`,
    brokerClientAuthenticationPlugin: 'org.apache.pulsar.client.impl.auth.AuthenticationToken',
    brokerClientAuthenticationParameters: `token:${signToken(secret, { sub: 'admin' })}`,
    authorizationEnabled: true,
    superUserRoles: 'admin',
  };
}

/** Calls the admin API below /admin/v2/ and gives the parsed answer: undefined for 404, null for an empty one. */
export function adminOf(url, token) {
  return async (method, path, body) => {
    const response = await fetch(`${url.replace(/^ws/, 'http').replace(/\/$/, '')}/admin/v2/${path}`, {
      method,
      headers: {
        'content-type': 'application/json',
        connection: 'close',
        ...(token && { authorization: `Bearer ${token}` }),
      },
      body: JSON.stringify(body),
      signal: AbortSignal.timeout(30_000),
    });
    const text = await response.text();
    if (response.status === 404) return undefined;
    if (!response.ok) throw new Error(`${method} ${path} gave ${response.status}: ${text}`);
    return JSON.parse(text || 'null');
  };
}

/**
 * Resolves once the broker takes subscriptions. It does not keep the process alive.
 * - `port`: for WebSocket and the admin API; a free one by default.
 * - `binaryPort`: for pulsar://; a free one by default.
 * - `auth`: demands tokens, which `token(role, claims)` makes. The role `admin` may do anything.
 * - `tls`: `{ cert, key }` as PEM, served at `secureUrl` and `secureBinaryUrl`.
 * - `settings`: more lines for the broker's configuration.
 */
export async function startPulsar({ port = 0, binaryPort = 0, auth = false, tls, settings } = {}) {
  const classpath = await pulsarClasspath();
  const [webServicePort, brokerServicePort, webServicePortTls, brokerServicePortTls, bookiePort] =
    await claimPorts([port, binaryPort, 0, 0, 0]);
  const directory = mkdtempSync(join(tmpdir(), 'millrace-pulsar-'));
  const file = (name, content) => {
    writeFileSync(join(directory, name), content);
    return join(directory, name);
  };
  const secret = randomBytes(32);
  const configuration = Object.entries({
    ...SETTINGS,
    webServicePort,
    brokerServicePort,
    // Despite its name, this makes the bookie use --bookkeeper-port, and not one from the ephemeral range.
    allowEphemeralPorts: true,
    ...(auth && tokenSettings(secret)),
    ...(tls && {
      webServicePortTls,
      brokerServicePortTls,
      tlsCertificateFilePath: file('cert.pem', tls.cert),
      tlsKeyFilePath: file('key.pem', tls.key),
      webServiceTlsProvider: 'SunJSSE',
    }),
    ...settings,
  }).map(([name, value]) => `${name}=${value}\n`);
  const javaArguments = [
    ...JAVA_OPTIONS,
    `-Djava.io.tmpdir=${directory}`,
    `@${file('classpath', `-cp ${JSON.stringify(classpath)}`)}`,
    'org.apache.pulsar.PulsarStandaloneStarter',
    ...['--config', file('standalone.conf', configuration.join('')), '--advertised-address', '127.0.0.1'],
    ...['--metadata-dir', join(directory, 'metadata'), '--bookkeeper-dir', join(directory, 'bookkeeper')],
    ...['--bookkeeper-port', bookiePort, '--no-functions-worker', '--no-stream-storage'],
  ];

  const logFile = join(directory, 'pulsar.log');
  const log = openSync(logFile, 'a');
  // In a process group of its own, so that Ctrl-C leaves it time to tidy up.
  const guardian = spawn(process.execPath, [GUARDIAN, directory, ...javaArguments], {
    stdio: ['ignore', log, log, 'ipc'],
    detached: true,
  });
  closeSync(log);
  const gone = once(guardian, 'exit');
  let running = false;
  guardian.on('message', () => (running = false));

  const url = `ws://127.0.0.1:${webServicePort}`;
  const token = (role = 'admin', claims = {}) => signToken(secret, { sub: role, ...claims });
  const admin = adminOf(url, auth ? token() : undefined);
  // The port opens before the default namespace exists.
  const isReady = async () =>
    (await admin('GET', 'namespaces/public').catch(() => undefined))?.includes('public/default');

  async function launch() {
    running = true;
    guardian.send('start');
    const deadline = Date.now() + START_TIMEOUT_MS;
    while (!(await isReady())) {
      if (!running || Date.now() > deadline) {
        const lastWords = readFileSync(logFile, 'utf8').slice(-4000);
        await stop();
        throw new Error(`Pulsar did not start. ${HOW_TO_INSTALL}\n${lastWords}`);
      }
      await sleep(200);
    }
  }

  async function stop() {
    guardian.ref();
    if (guardian.connected) guardian.disconnect();
    await gone;
  }

  guardian.unref();
  guardian.channel.unref();
  await launch();
  return {
    url,
    binaryUrl: `pulsar://127.0.0.1:${brokerServicePort}`,
    secureUrl: tls && `wss://127.0.0.1:${webServicePortTls}`,
    secureBinaryUrl: tls && `pulsar+ssl://127.0.0.1:${brokerServicePortTls}`,
    logFile,
    token,
    admin,
    stop,
    isRunning: () => running,
    /** Ends the broker with `signal`, and starts it again on the same ports and data. */
    async restart(signal = 'SIGTERM') {
      guardian.send(signal);
      while (running) await sleep(20);
      await launch();
    },
  };
}
