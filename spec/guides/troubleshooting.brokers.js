import { execFileSync } from 'node:child_process';
import { expect } from 'chai';
import { kafkaHarness } from '../brokers/kafka-harness.js';
import { natsHarness } from '../brokers/nats-harness.js';
import { pulsarHarness } from '../brokers/pulsar-harness.js';
import { millrace } from '../cli/rig.js';
import { openStage } from '../support/stage.js';
import { range, until } from '../support/waiting.js';
import { freePort } from '../support/ports.js';
import { codeBlocks, startGuide } from './start-guide.js';

const KEYS = 1000;
const BAD = 617;
const PATIENTLY = { timeoutMs: 120_000, everyMs: 250 };
const [, FILTER] = /jq '(.*)'/.exec(codeBlocks('docs/guides/troubleshooting.md', ['sh'])[0].code);

/** Three of the Kubernetes guide's workers, and an order for each key. One of them is not JSON. */
async function runReplicas(harness) {
  const stage = openStage(harness);
  const topic = (await harness.createTopic?.({ partitions: 3 })) ?? stage.topic;
  const producer = await stage.client.createProducer({ topic });
  const ports = await Promise.all(range(3).map(freePort));
  const replicas = ports.map((PORT) =>
    startGuide('guides/kubernetes.md', { BROKER_URL: harness.url, TOPIC: topic, PORT }),
  );
  await Promise.all(replicas.map((replica) => replica.printed('ready')));
  const ids = await Promise.all(
    range(KEYS).map((at) =>
      producer.send(at === BAD ? '{"card":S3CRET' : `${at}`, { key: `customer-${at}` }),
    ),
  );
  const handled = () =>
    new Set(replicas.flatMap(({ output }) => output.stdout.match(/^handled \d+$/gm) ?? []));
  await until(() => handled().size === KEYS - 1, PATIENTLY);
  const ask = (path) => Promise.all(ports.map((port) => fetch(`http://127.0.0.1:${port}${path}`)));
  return { harness, topic, badId: ids[BAD], ask };
}

/** What the guide's first command prints, with the replicas' answers in place of kubectl's. */
async function followGuide(ask) {
  const input = (await Promise.all((await ask('/inspect')).map((response) => response.text()))).join('');
  expect(input).not.to.include('S3CRET');
  const lines = execFileSync('jq', ['--compact-output', FILTER], { input, encoding: 'utf8' });
  return lines
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
}

async function findsTheKey({ harness, topic, badId, ask }) {
  const printed = await until(async () => {
    const objects = await followGuide(ask);
    return objects.some(({ status }) => status === 'failing') && objects;
  }, PATIENTLY);
  const [reason, ...otherReasons] = printed.flatMap(({ reason }) => reason ?? []);
  const [message, ...otherMessages] = printed.filter(({ id }) => id);
  expect([otherReasons, otherMessages], harness.name).to.deep.equal([[], []]);
  expect(reason, harness.name).to.include(`customer-${BAD}`);
  expect(message, harness.name).to.include({ id: badId, key: `customer-${BAD}` });
  expect(message.lastError, harness.name).to.include('JSON');
  for (const path of ['/live', '/ready'])
    expect(
      (await ask(path)).map(({ status }) => status),
      harness.name,
    ).to.deep.equal([200, 200, 200]);

  const { out, err } = await millrace(['stats', topic, '--subscription', 'billing', '--url', harness.url]);
  expect(out, `${harness.name} ${err}`).to.include(`Oldest unacked: ${badId}, key "customer-${BAD}"`);
}

describe('the guide to troubleshooting', function () {
  this.timeout(600_000);
  const harnesses = [natsHarness('current', 'tcp'), pulsarHarness({ binary: true }), kafkaHarness()];
  before(() => Promise.all(harnesses.map((harness) => harness.start())));
  after(() => Promise.all(harnesses.map((harness) => harness.stop())));

  // The brokers share the minute that a message takes to count as failing.
  it('leads to one failing key among a thousand on three replicas, on each broker', async () => {
    const deployments = [];
    for (const harness of harnesses) deployments.push(await runReplicas(harness));
    for (const deployment of deployments) await findsTheKey(deployment);
  });
});
