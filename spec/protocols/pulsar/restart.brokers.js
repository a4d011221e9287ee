import { expect } from 'chai';
import { pulsar } from '../../../lib/protocols/pulsar/index.js';
import { subscriptionStats } from '../../brokers/pulsar-harness.js';
import { startPulsar } from '../../brokers/pulsar-server.js';
import { openClient } from '../../support/clients.js';
import { numbers } from '../../support/stage.js';
import { until } from '../../support/waiting.js';

const COUNT = 100_000;
const patiently = { timeoutMs: 240_000, everyMs: 100 };

describe('A restart of Pulsar', function () {
  this.timeout(600_000);
  let broker;
  before(async () => (broker = await startPulsar()));
  after(() => broker?.stop());

  for (const signal of ['SIGTERM', 'SIGKILL']) {
    it(`by ${signal} loses none of 100,000 messages, and leaves no backlog`, async () => {
      const client = openClient({ url: broker.url, protocol: pulsar(), reconnect: { maxDelayMs: 500 } });
      const topic = `orders-${signal}`;
      const handled = new Set();
      let restarted;
      const consumer = await client.subscribe({
        topic,
        subscription: 's',
        listener(message) {
          handled.add(message.text());
          if (handled.size === COUNT / 4) restarted ??= broker.restart(signal);
        },
      });

      // The producer is at work too, so both sides have messages in flight when the broker goes.
      const producer = await client.createProducer({ topic, sendTimeoutMs: 600_000 });
      await Promise.all(numbers(COUNT).map((text) => producer.send(text, { key: `k${text % 100}` })));
      await until(() => handled.size === COUNT, patiently);
      await restarted;
      await until(
        async () => (await subscriptionStats(broker.admin, topic, 's')).msgBacklog === 0,
        patiently,
      );
      expect(consumer.stats().reconnects).to.be.at.least(1);
      expect(consumer.state).to.equal('ready');
    });
  }
});
