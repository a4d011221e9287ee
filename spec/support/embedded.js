import { startBroker } from '../../lib/broker/index.js';
import { afterSpec } from './cleanup.js';
import { openStage } from './stage.js';

/** A stage on an embedded broker of this spec's own, so that its faults are the spec's to use. */
export async function embeddedStage({ broker: brokerOptions, ...clientOptions } = {}) {
  const broker = await startBroker(brokerOptions);
  afterSpec(() => broker.close());
  const harness = {
    url: broker.url,
    protocol: () => undefined,
    newTopic: () => 'orders',
    backlog: (topic, subscription) => broker.stats(topic, subscription)?.backlog,
  };
  return Object.assign(openStage(harness, clientOptions), { broker, faults: broker.faults });
}
