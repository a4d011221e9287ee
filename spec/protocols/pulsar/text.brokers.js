import { expect } from 'chai';
import { pull } from '../../support/stage.js';
import { failsWith } from '../../support/waiting.js';
import { publish, useSharedPulsar } from './rig.js';

const ODD = ['a b', 'a+b', 'a%b', 'a%20b', 'a%2Fb', 'a..b', 'a,b', 'a?b#c', 'a;b=c&d', 'a\\b', 'заказ😀'];

describe("Users' text on Pulsar", () => {
  const { harness, connect } = useSharedPulsar();

  it('names the very topic that was written', async () => {
    const [client, prefix] = [connect(), harness.newTopic()];
    const topics = ODD.map((text) => prefix + text);
    const consumer = await client.subscribe({ topics, subscription: 's' });
    await Promise.all(topics.map((topic) => publish(client, topic, [topic])));
    await consumer.seek('Earliest');
    for (const message of await pull(consumer, topics.length)) expect(message.topic).to.equal(message.text());
    const listed = await harness.admin('GET', 'persistent/public/default');
    expect(listed.filter((name) => name.includes(prefix))).to.have.members(
      topics.map((topic) => `persistent://public/default/${topic}`),
    );
  });

  it('names the very subscription that was written, in the admin API too', async () => {
    const [client, topic] = [connect(), harness.newTopic()];
    const names = [...ODD, 'a/b', '../x', ' a '];
    const consumers = await Promise.all(
      names.map((subscription) => client.subscribe({ topic, subscription })),
    );
    await publish(client, topic, ['one']);
    for (const [at, consumer] of consumers.entries()) {
      expect(await harness.backlog(topic, names[at]), names[at]).to.equal(1);
      await consumer.seek('Latest');
      expect(await harness.backlog(topic, names[at]), names[at]).to.equal(0);
    }
  });

  it('arrives unchanged in keys and properties', async () => {
    const [client, topic] = [connect(), harness.newTopic()];
    const sent = [...ODD, '', ' ', 'a\r\nb: c', '\0', '","type":"unsubscribe', '__proto__', '\ufeffa\u2028'];
    const consumer = await client.subscribe({ topic, subscription: 's' });
    await publish(client, topic, sent, (text) => ({ key: text, properties: { [text || 'empty']: text } }));
    const messages = await pull(consumer, sent.length);
    expect(messages.map(({ key, properties }) => [key, Object.entries(properties)])).to.deep.equal(
      sent.map((text) => [text, [[text || 'empty', text]]]),
    );
  });

  it('is refused when the names are too long for a URL', async () => {
    const long = 'я'.repeat(500);
    const subscribing = connect().subscribe({ topic: long, subscription: long, consumerName: long });
    await failsWith(subscribing, 'LIMIT_EXCEEDED', '8 KiB');
  });
});
