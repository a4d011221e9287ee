// What the specs against a real Pulsar share.
import { once } from 'node:events';
import { WebSocket } from 'ws';
import { pulsarHarness, topicPath } from '../../brokers/pulsar-harness.js';
import { openClient } from '../../support/clients.js';
import { until } from '../../support/waiting.js';

/** Sends each text, and resolves with the ids. */
export async function publish(client, topic, texts, optionsFor = () => undefined) {
  const producer = await client.createProducer({ topic });
  const ids = await Promise.all(texts.map((text) => producer.send(text, optionsFor(text))));
  await producer.close();
  return ids;
}

/** Call inside `describe`. */
export function useSharedPulsar() {
  const harness = pulsarHarness();
  before(function () {
    this.timeout(600_000);
    return harness.start();
  });
  after(() => harness.stop());
  return {
    harness,
    connect: (options) => openClient({ url: harness.url, protocol: harness.protocol(), ...options }),
    drained: (topic, subscription = 's') =>
      until(async () => (await harness.backlog(topic, subscription)) === 0, { everyMs: 50 }),
    /** `policies` are routes below the namespace's, with their values. */
    async newNamespace(policies = {}) {
      const namespace = `public/${harness.newTopic()}`;
      await harness.admin('PUT', `namespaces/${namespace}`);
      for (const [route, value] of Object.entries(policies)) {
        await harness.admin('POST', `namespaces/${namespace}/${route}`, value);
      }
      return namespace;
    },
    async newPartitionedTopic(partitions) {
      const topic = harness.newTopic();
      await harness.admin('PUT', `${topicPath(topic)}/partitions`, partitions);
      return topic;
    },
  };
}

/**
 * Publishes as another program would, with the producer settings in `query`. A message is a text, or
 * the fields of a frame. Resolves with the ids.
 */
export async function publishWith(url, topic, query, texts) {
  const socket = new WebSocket(`${url}/ws/v2/producer/${topicPath(topic)}?${new URLSearchParams(query)}`);
  const receipts = [];
  socket.on('message', (receipt) => receipts.push(JSON.parse(receipt)));
  try {
    await once(socket, 'open');
    for (const each of texts)
      socket.send(
        JSON.stringify(typeof each === 'string' ? { payload: btoa(each) } : { payload: '', ...each }),
      );
    await until(() => receipts.length === texts.length);
  } finally {
    socket.close();
  }
  return receipts.map(({ messageId }) => messageId);
}
