// ZooKeeper, two brokers and Pulsar's proxy on loopback. A standalone broker never redirects, and cannot hand a topic on.
// The first broker also runs the only bookie, so it is the second that specs may kill. Nothing outlives this process.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, mkdtempSync, openSync, readFileSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { until } from '../support/waiting.js';
import { pulsarClasspath } from './pulsar-install.js';
import { adminOf, claimPorts, GUARDIAN, JAVA_OPTIONS, SETTINGS } from './pulsar-server.js';

const HOST = '127.0.0.1';
const CLUSTER = SETTINGS.clusterName;
const STARTING = { timeoutMs: 240_000, everyMs: 200 };
const ONLY_BUNDLE = '0x00000000_0xffffffff';
const beside = (name) => fileURLToPath(new URL(name, import.meta.url));

/** A JVM in a directory of its own. `argumentsFor` is given a function that writes settings to a file there. */
function javaProcess(name, classpath, argumentsFor) {
  const directory = mkdtempSync(join(tmpdir(), `millrace-${name}-`));
  const [classpathFile, logFile] = [join(directory, 'classpath'), join(directory, 'log')];
  const settingsFile = (file, settings) => {
    const lines = Object.entries(settings).map(([key, value]) => `${key}=${value}\n`);
    writeFileSync(join(directory, file), lines.join(''));
    return join(directory, file);
  };
  writeFileSync(classpathFile, `-cp ${JSON.stringify(classpath)}`);
  const javaArguments = [...JAVA_OPTIONS, `-Djava.io.tmpdir=${directory}`, `@${classpathFile}`];
  const log = openSync(logFile, 'a');
  const guardian = spawn(
    process.execPath,
    [GUARDIAN, directory, ...javaArguments, ...argumentsFor(settingsFile)],
    {
      stdio: ['ignore', log, log, 'ipc'],
      detached: true,
    },
  );
  closeSync(log);
  const gone = once(guardian, 'exit');
  let isRunning = false;
  guardian.on('message', () => (isRunning = false));

  return {
    /** Resolves once `isReady` does with a truthy value, or without one once the program has run to its end. */
    async start(isReady) {
      if (!isRunning) guardian.send('start');
      isRunning = true;
      await until(async () => !isRunning || (await isReady?.().catch(() => false)), STARTING);
      if (isReady && !isRunning)
        throw new Error(`${name} did not start:\n${readFileSync(logFile, 'utf8').slice(-4000)}`);
    },
    async kill() {
      guardian.send('SIGKILL');
      await until(() => !isRunning);
    },
    async stop() {
      if (guardian.connected) guardian.disconnect();
      await gone;
    },
  };
}

const listensOn = (port) => async () => {
  const socket = connect(port, HOST);
  await once(socket, 'connect');
  return socket.destroy();
};

export async function startCluster() {
  const jars = await pulsarClasspath();
  const proxyJars = [await pulsarClasspath(beside('pulsar-proxy.pom.xml')), jars].join(delimiter);
  const [zooKeeperPort, bookiePort, proxyPort, ...ports] = await claimPorts(Array(7).fill(0));
  const store = `zk:${HOST}:${zooKeeperPort}`;
  const brokers = [ports.slice(0, 2), ports.slice(2)].map(([port, webPort]) => ({
    port,
    webPort,
    url: `pulsar://${HOST}:${port}`,
    admin: adminOf(`http://${HOST}:${webPort}`),
  }));
  const [first, second] = brokers;
  const { admin } = first;

  const zooKeeper = javaProcess('zookeeper', jars, (file) => [
    '-Dzookeeper.admin.enableServer=false',
    'org.apache.zookeeper.server.ZooKeeperServerMain',
    file('zoo.cfg', {
      dataDir: './data',
      clientPortAddress: HOST,
      clientPort: zooKeeperPort,
      tickTime: 1000,
      forceSync: 'no',
    }),
  ]);
  const setUp = javaProcess('cluster-setup', jars, () => [
    'org.apache.pulsar.PulsarClusterMetadataSetup',
    ...['--cluster', CLUSTER, '--metadata-store', store, '--configuration-metadata-store', store],
    ...['--web-service-url', `http://${HOST}:${first.webPort}`, '--broker-service-url', first.url],
  ]);
  const brokerArguments = (file, { port, webPort }, settings) => [
    'org.apache.pulsar.PulsarBrokerStarter',
    '--broker-conf',
    file('broker.conf', {
      ...SETTINGS,
      metadataStoreUrl: store,
      configurationMetadataStoreUrl: store,
      // A killed broker's topics are free once its session has run out.
      metadataStoreSessionTimeoutMillis: 10_000,
      brokerServicePort: port,
      webServicePort: webPort,
      webSocketServiceEnabled: false,
      loadManagerClassName: 'org.apache.pulsar.broker.loadbalance.impl.ModularLoadManagerImpl',
      loadBalancerEnabled: true,
      loadBalancerSheddingEnabled: false,
      loadBalancerAutoBundleSplitEnabled: false,
      loadBalancerOverrideBrokerNicSpeedGbps: 10,
      ...settings,
    }),
  ];
  const firstBroker = javaProcess('broker', jars, (file) => [
    ...brokerArguments(file, first),
    ...['--run-bookie', '--bookie-conf'],
    file('bookie.conf', {
      ...SETTINGS,
      metadataServiceUri: `zk+hierarchical://${HOST}:${zooKeeperPort}/ledgers`,
      bookiePort,
      journalDirectories: 'journal',
      ledgerDirectories: 'ledgers',
    }),
  ]);
  // A topic that moves meets the other way of acking batches.
  const secondBroker = javaProcess('broker', jars, (file) =>
    brokerArguments(file, second, { acknowledgmentAtBatchIndexLevelEnabled: false }),
  );
  const proxy = javaProcess('proxy', proxyJars, (file) => [
    beside('pulsar-proxy.java'),
    file('proxy.conf', {
      clusterName: CLUSTER,
      bindAddress: HOST,
      advertisedAddress: HOST,
      servicePort: proxyPort,
      brokerServiceURL: first.url,
      brokerProxyAllowedIPAddresses: HOST,
      brokerProxyAllowedTargetPorts: `${first.port},${second.port}`,
    }),
  ]);

  const stop = () =>
    Promise.all([proxy, secondBroker, firstBroker, setUp, zooKeeper].map((each) => each.stop()));
  const hasJoined = (broker) => async () =>
    (await broker.admin('GET', `brokers/${CLUSTER}`)).includes(`${HOST}:${broker.webPort}`);
  try {
    await zooKeeper.start(listensOn(zooKeeperPort));
    await setUp.start();
    await Promise.all([
      firstBroker.start(hasJoined(first)),
      secondBroker.start(hasJoined(second)),
      proxy.start(listensOn(proxyPort)),
    ]);
  } catch (error) {
    await stop();
    throw error;
  }

  let namespaces = 0;
  async function ownerOf(namespace) {
    const path = `lookup/v2/topic/persistent/${namespace}/any`;
    const { brokerUrl } = await (await fetch(`http://${HOST}:${first.webPort}/${path}`)).json();
    return brokers.find(({ url }) => url === brokerUrl);
  }
  return {
    brokers,
    admin,
    proxy: { port: proxyPort, url: `pulsar://${HOST}:${proxyPort}` },
    stop,
    ownerOf,
    /** All its topics are in one bundle, and so on one broker. */
    async newNamespace(policies) {
      const namespace = `public/spec-${++namespaces}`;
      await admin('PUT', `namespaces/${namespace}`, { bundles: { numBundles: 1 }, ...policies });
      return namespace;
    },
    async move(namespace, broker) {
      const path = `namespaces/${namespace}/${ONLY_BUNDLE}/unload?destinationBroker=${HOST}:${broker.webPort}`;
      // The broker is a destination only once the leader has read its first load report.
      await until(async () => (await ownerOf(namespace)) === broker || (await admin('PUT', path)), STARTING);
    },
    killSecondBroker: () => secondBroker.kill(),
    /** Does nothing if it is running. */
    reviveSecondBroker: () => secondBroker.start(hasJoined(second)),
  };
}
