// What the specs of sending to a real Pulsar share.
import { pulsarHarness, topicPath } from '../../../../brokers/pulsar-harness.js';
import { openStage } from '../../../../support/stage.js';

/** Call inside `describe`. */
export function useBinaryPulsar() {
  const harness = pulsarHarness({ binary: true });
  const { newTopic } = harness;
  before(function () {
    this.timeout(600_000);
    return harness.start();
  });
  after(() => harness.stop());

  return {
    harness,
    stats: (topic) => harness.admin('GET', `${topicPath(topic)}/stats`),
    /** A stage whose topic is in a namespace of its own with these policies, and may have partitions. */
    async stageWith({ partitions, ...policies } = {}) {
      let topic = newTopic();
      if (Object.keys(policies).length > 0) {
        const namespace = `public/${newTopic()}`;
        await harness.admin('PUT', `namespaces/${namespace}`, { bundles: { numBundles: 1 }, ...policies });
        topic = `${namespace}/${topic}`;
      }
      if (partitions) await harness.admin('PUT', `${topicPath(topic)}/partitions`, partitions);
      const stage = openStage({ ...harness, newTopic: () => topic });
      const createProducer = (options, client = stage.client) => client.createProducer({ topic, ...options });
      return { ...stage, createProducer };
    },
  };
}
