import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { expect } from 'chai';
import { topicPath } from '../../brokers/pulsar-harness.js';
import { pulsarClasspath } from '../../brokers/pulsar-install.js';
import { record } from '../../support/clients.js';
import { pull, texts } from '../../support/stage.js';
import { until } from '../../support/waiting.js';
import { useSharedPulsar } from './rig.js';

const PRODUCER = fileURLToPath(new URL('../../brokers/pulsar-producer.java', import.meta.url));
const KINDS = {
  Shared: 'tombstone',
  Exclusive: 'tombstone',
  chunked: 'chunked',
  time: 'microseconds',
  key: 'byte-key',
};

describe("Odd messages from Pulsar's Java client", () => {
  const { harness, connect, drained } = useSharedPulsar();
  const topics = Object.fromEntries(Object.keys(KINDS).map((name) => [name, harness.newTopic()]));
  const subscribe = (name, options) =>
    connect({ keepAliveMs: 500 }).subscribe({ topic: topics[name], subscription: 's', ...options });

  // Each topic gets 'before', the odd message and 'after'.
  before(async () => {
    for (const topic of Object.values(topics))
      await harness.admin('PUT', `${topicPath(topic)}/subscription/s`);
    const jobs = Object.entries(KINDS).flatMap(([name, kind]) => [kind, topics[name]]);
    const java = spawn(
      'java',
      ['-XX:TieredStopAtLevel=1', PRODUCER, harness.url.replace(/^ws/, 'http'), ...jobs],
      {
        env: { ...process.env, CLASSPATH: await pulsarClasspath() },
        stdio: ['ignore', 'ignore', 'pipe'],
      },
    );
    const complaints = record(java.stderr, 'data');
    const [exitCode] = await once(java, 'close');
    expect(exitCode, complaints.join('')).to.equal(0);
  });

  for (const subscriptionType of ['Shared', 'Exclusive']) {
    it(`says so when a null value stops delivery, and goes on once it is skipped, as ${subscriptionType}`, async () => {
      const seen = [];
      const listener = (message) => void seen.push(message.text());
      const consumer = await subscribe(subscriptionType, { subscriptionType, listener });
      const warnings = record(consumer, 'warning');
      await until(() => warnings.filter(({ message }) => message.includes('null value')).length === 2);
      expect(seen).to.deep.equal(['before']);
      await until(() => consumer.health({ stuckAfterMs: 1000 }).status === 'blocked');
      expect(consumer.health({ stuckAfterMs: 1000 }).ok).to.equal(false);
      expect(warnings.at(-1).message)
        .to.include('pulsar://')
        .and.not.match(/skip|seek/);
      await harness.admin('POST', `${topicPath(topics[subscriptionType])}/subscription/s/skip/1`);
      await until(() => seen.includes('after'));
      await drained(topics[subscriptionType]);
    });
  }

  it('joins a chunked message, seeks to it and acks it for good', async () => {
    const consumer = await subscribe('chunked');
    const [, { id }] = await pull(consumer, 3);
    await consumer.seek({ messageId: id });
    const messages = await pull(consumer, 2);
    expect(messages.map(({ data }) => data.length)).to.deep.equal([12_000_000, 5]);
    consumer.acknowledge(messages);
    await drained(topics.chunked);
  });

  it('reads an event time that was set in microseconds', async () => {
    const messages = await pull(await subscribe('time'), 3);
    expect(messages.map(({ eventTime }) => eventTime)).to.deep.equal([
      undefined,
      1_700_000_000_000_123,
      undefined,
    ]);
  });

  it('gives a key of bytes as base64', async () => {
    const messages = await pull(await subscribe('key'), 3);
    expect([messages[1].key, ...texts(messages)]).to.deep.equal(['AP8=', 'before', '', 'after']);
  });
});
