// ZooKeeper, two brokers and Pulsar's proxy on loopback. A standalone broker never redirects, and cannot hand a topic on.
// The first broker also runs the only bookie, so it is the second that specs may kill. Nothing outlives this process.
import { delimiter } from 'node:path';
import { fileURLToPath } from 'node:url';
import { until } from '../support/waiting.js';
import { claimPorts } from '../support/ports.js';
import { javaProcess, listensOn, STARTING } from './java.js';
import { pulsarClasspath } from './pulsar-install.js';
import { adminOf, JAVA_OPTIONS, SETTINGS } from './pulsar-server.js';

const HOST = '127.0.0.1';
const CLUSTER = SETTINGS.clusterName;
const ONLY_BUNDLE = '0x00000000_0xffffffff';
const beside = (name) => fileURLToPath(new URL(name, import.meta.url));

const pulsarProcess = (name, classpath, argumentsFor) =>
  javaProcess(name, classpath, (file) => [...JAVA_OPTIONS, ...argumentsFor(file)]);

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

  const zooKeeper = pulsarProcess('zookeeper', jars, (file) => [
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
  const setUp = pulsarProcess('cluster-setup', jars, () => [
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
  const firstBroker = pulsarProcess('broker', jars, (file) => [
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
  const secondBroker = pulsarProcess('broker', jars, (file) =>
    brokerArguments(file, second, { acknowledgmentAtBatchIndexLevelEnabled: false }),
  );
  const proxy = pulsarProcess('proxy', proxyJars, (file) => [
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
