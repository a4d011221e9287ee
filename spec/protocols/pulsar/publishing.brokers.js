import { expect } from 'chai';
import { topicPath } from '../../brokers/pulsar-harness.js';
import { record } from '../../support/clients.js';
import { startProxy } from '../../support/proxy.js';
import { pull, texts } from '../../support/stage.js';
import { failsWith } from '../../support/waiting.js';
import { useSharedPulsar } from './rig.js';

describe('Publishing to Pulsar', () => {
  const { harness, connect } = useSharedPulsar();

  it('keeps an idle producer and consumer connected with probes that publish and ack nothing', async () => {
    const [proxy, topic] = [await startProxy(harness.url), harness.newTopic()];
    const client = connect({ url: proxy.url, keepAliveMs: 500 });
    const consumer = await client.subscribe({ topic, subscription: 's' });
    const warnings = record(consumer, 'warning');
    const producer = await client.createProducer({ topic });
    await producer.send('only');
    const messages = await pull(consumer, 1);
    expect(await consumer.receive({ timeoutMs: 1600 })).to.equal(null);
    messages[0].ack();
    expect(await consumer.receive({ timeoutMs: 1600 })).to.equal(null);
    expect([texts(messages), proxy.dials, warnings]).to.deep.equal([['only'], 2, []]);
  });

  it("carries messages up to the broker's own limit, where the frame limit allows", async () => {
    const [client, topic] = [connect(), harness.newTopic()];
    const consumer = await client.subscribe({ topic, subscription: 's' });
    const producer = await client.createProducer({ topic });
    await Promise.all([
      producer.send(Buffer.alloc(5_000_000)),
      failsWith(producer.send(Buffer.alloc(6_000_000)), 'LIMIT_EXCEEDED'),
      producer.send('after'),
    ]);
    expect((await pull(consumer, 2)).map(({ data }) => data.length)).to.deep.equal([5_000_000, 5]);
  });

  it('rejects a send to a topic that was terminated', async () => {
    const [client, topic] = [connect(), harness.newTopic()];
    const producer = await client.createProducer({ topic });
    await producer.send('last');
    await harness.admin('POST', `${topicPath(topic)}/terminate`);
    await failsWith(producer.send('too late'), 'CONNECTION_FAILED', /terminated/i);
    await failsWith(client.createProducer({ topic }), 'CONNECTION_FAILED', 'terminated');
  });

  it('says that a namespace is missing', async () => {
    await failsWith(
      connect().createProducer({ topic: 'public/nowhere/orders' }),
      'TOPIC_NOT_FOUND',
      'namespace',
    );
  });
});
