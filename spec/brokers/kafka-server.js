// Kafka on loopback, with its data in temporary directories. Neither outlives this process.
// KAFKA_VERSION, such as 3.9.2, picks another release than the one in the POM.
import { execFile } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { claimPorts } from '../support/ports.js';
import { range } from '../support/waiting.js';
import { javaProcess, listensOn, mavenClasspath } from './java.js';

const HOST = '127.0.0.1';
/** Each listener is named after its security protocol. */
const LISTENERS = ['PLAINTEXT', 'SSL', 'SASL_PLAINTEXT', 'SASL_SSL', 'CONTROLLER'];
const SCRAM = ['SCRAM-SHA-256', 'SCRAM-SHA-512'];
const MODULES = 'org.apache.kafka.common.security';

export const JAVA_OPTIONS = [
  '-Xmx768m',
  '-XX:+UseSerialGC',
  '-XX:TieredStopAtLevel=1',
  '-Djava.net.preferIPv4Stack=true',
  '-Dorg.slf4j.simpleLogger.defaultLogLevel=warn',
  '-Dorg.slf4j.simpleLogger.showDateTime=true',
];

export const kafkaClasspath = () =>
  mavenClasspath({
    name: 'Kafka',
    pom: fileURLToPath(new URL('kafka.pom.xml', import.meta.url)),
    version: process.env.KAFKA_VERSION,
    howToInstall:
      'Kafka needs Java 17 or later and Maven: run `apt-get install default-jdk-headless maven` or ' +
      '`brew install maven`, or set KAFKA_URL to a broker that you already have.',
  });

/** The broker's own defaults stand wherever they could hide a fault: it creates any topic that a client lets it. */
function commonSettings(nodes) {
  const internalTopics = ['offsets.topic', 'transaction.state.log', 'share.coordinator.state.topic'];
  const inSync = Math.min(nodes, 2);
  return {
    'process.roles': 'broker,controller',
    'inter.broker.listener.name': 'PLAINTEXT',
    'controller.listener.names': 'CONTROLLER',
    'listener.security.protocol.map': LISTENERS.map(
      (name) => `${name}:${name.replace('CONTROLLER', 'PLAINTEXT')}`,
    ),
    'default.replication.factor': nodes,
    'min.insync.replicas': inSync,
    'transaction.state.log.min.isr': inSync,
    'share.coordinator.state.topic.min.isr': inSync,
    ...Object.fromEntries(internalTopics.map((topic) => [`${topic}.replication.factor`, nodes])),
    ...Object.fromEntries(internalTopics.map((topic) => [`${topic}.num.partitions`, 3])),
    'group.initial.rebalance.delay.ms': 0,
    'group.min.session.timeout.ms': 500,
    'group.consumer.min.heartbeat.interval.ms': 500,
    'group.consumer.heartbeat.interval.ms': 500,
    'log.cleaner.dedupe.buffer.size': 8 * 1024 * 1024,
    'log.cleaner.backoff.ms': 500,
    'log.index.size.max.bytes': 1024 * 1024,
  };
}

function tlsSettings({ key, cert, clientCa }, file) {
  return {
    'ssl.keystore.type': 'PEM',
    'ssl.keystore.location': file('keystore.pem', key + cert),
    ...(clientCa && {
      'ssl.client.auth': 'required',
      'listener.name.sasl_ssl.ssl.client.auth': 'required',
      'ssl.truststore.type': 'PEM',
      'ssl.truststore.location': file('truststore.pem', clientCa),
    }),
  };
}

function saslSettings(users) {
  const passwords = Object.entries(users).map(([user, password]) => `user_${user}="${password}"`);
  const modules = {
    PLAIN: `plain.PlainLoginModule required ${passwords.join(' ')}`,
    ...Object.fromEntries(SCRAM.map((mechanism) => [mechanism, 'scram.ScramLoginModule required'])),
    OAUTHBEARER: 'oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker"',
  };
  const entries = Object.entries(modules).flatMap(([mechanism, module]) =>
    ['sasl_plaintext', 'sasl_ssl'].map((listener) => [
      `listener.name.${listener}.${mechanism.toLowerCase()}.sasl.jaas.config`,
      `${MODULES}.${module};`,
    ]),
  );
  return { 'sasl.enabled.mechanisms': Object.keys(modules), ...Object.fromEntries(entries) };
}

/** A token that a broker with `users` takes through OAUTHBEARER. It has no signature. */
export function unsignedToken(claims) {
  const encode = (part) => Buffer.from(JSON.stringify(part)).toString('base64url');
  const now = Math.floor(Date.now() / 1000);
  return `${encode({ alg: 'none' })}.${encode({ sub: 'worker', iat: now - 60, exp: now + 3600, ...claims })}.`;
}

async function formatStorage(classpath, settingsFile, clusterId, users = {}) {
  const scramUsers = Object.entries(users).flatMap(([user, password]) =>
    SCRAM.flatMap((mechanism) => ['--add-scram', `${mechanism}=[name=${user},password="${password}"]`]),
  );
  const format = ['kafka.tools.StorageTool', 'format', `--cluster-id=${clusterId}`, '-c', settingsFile];
  await promisify(execFile)('java', [...JAVA_OPTIONS, ...format, ...scramUsers], {
    env: { ...process.env, CLASSPATH: classpath },
  });
}

/**
 * Resolves once every node listens. `url` always takes plain connections from anyone.
 * - `nodes`: 1, or 3 for a cluster that survives the loss of one. Topics then have three replicas.
 * - `port`: the first node's; a free one by default.
 * - `tls`: `{ cert, key, clientCa? }` as PEM, served at `secureUrl`. With `clientCa` it demands a client certificate.
 * - `users`: passwords by name, for PLAIN and SCRAM at `saslUrl`, and with `tls` at `secureSaslUrl`.
 * - `settings`: more lines for the configuration.
 */
export async function startKafka({ nodes: count = 1, port = 0, ...first } = {}) {
  const classpath = await kafkaClasspath();
  const free = await claimPorts([port, ...Array(count * LISTENERS.length - 1).fill(0)]);
  const portOf = (id, listener) => free[id * LISTENERS.length + LISTENERS.indexOf(listener)];
  const urlOf = (listener, ids = range(count)) =>
    `kafka${listener.endsWith('SSL') ? '+ssl' : ''}://${ids.map((id) => `${HOST}:${portOf(id, listener)}`)}`;

  function configure(java, id, { tls, users, settings }) {
    const served = LISTENERS.filter(
      (name) => (tls || !name.endsWith('SSL')) && (users || !name.startsWith('SASL')),
    );
    const addresses = served.map((name) => `${name}://${HOST}:${portOf(id, name)}`);
    return java.file('kafka.properties', {
      ...commonSettings(count),
      'node.id': id,
      'log.dirs': join(java.directory, 'data'),
      listeners: addresses,
      'advertised.listeners': addresses.slice(0, -1),
      'controller.quorum.voters': range(count).map(
        (voter) => `${voter}@${HOST}:${portOf(voter, 'CONTROLLER')}`,
      ),
      ...(tls && tlsSettings(tls, java.file)),
      ...(users && saslSettings(users)),
      ...settings,
    });
  }

  const javas = range(count).map(() =>
    javaProcess('kafka', classpath, () => [...JAVA_OPTIONS, 'kafka.Kafka', 'kafka.properties']),
  );
  const nodes = javas.map((java, id) => ({
    id,
    url: urlOf('PLAINTEXT', [id]),
    logFile: java.logFile,
    /** Ends it, by default with SIGKILL. */
    kill: java.kill,
    /** Starts it again on the same ports and data. */
    start: () => java.start(listensOn(portOf(id, 'PLAINTEXT'))),
    freeze: () => java.signal('SIGSTOP'),
    thaw: () => java.signal('SIGCONT'),
  }));
  const stop = () => Promise.all(javas.map((java) => java.stop()));
  const startAll = () => Promise.all(nodes.map((node) => node.start()));

  try {
    const clusterId = randomBytes(16).toString('base64url');
    await Promise.all(
      javas.map((java, id) => formatStorage(classpath, configure(java, id, first), clusterId, first.users)),
    );
    await startAll();
  } catch (error) {
    await stop();
    throw error;
  }
  return {
    url: urlOf('PLAINTEXT'),
    secureUrl: first.tls && urlOf('SSL'),
    saslUrl: first.users && urlOf('SASL_PLAINTEXT'),
    secureSaslUrl: first.tls && first.users && urlOf('SASL_SSL'),
    logFile: nodes[0].logFile,
    nodes,
    stop,
    isRunning: () => javas.every((java) => java.isRunning()),
    /** Ends every node and starts it again, with `changes` to `tls`, `settings` or PLAIN's `users`. */
    async restart(signal = 'SIGTERM', changes = {}) {
      await Promise.all(nodes.map((node) => node.kill(signal)));
      javas.forEach((java, id) => configure(java, id, { ...first, ...changes }));
      await startAll();
    },
  };
}
