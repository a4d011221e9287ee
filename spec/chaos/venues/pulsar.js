import { pulsarHarness, topicPath } from '../../brokers/pulsar-harness.js';
import { openStage } from '../../support/stage.js';
import { range } from '../../support/waiting.js';
import { drawPlan } from '../plan.js';

/** @returns {Promise<import('../plan.js').Venue>} */
export async function pulsarVenue(random) {
  const drawn = drawPlan(random, ['Shared', 'KeyShared', 'Failover', 'Exclusive']);
  let partitions = random.pick(0, 2, 3);
  // More partitions send a key to another one, so its order is not promised.
  const mostPartitions = partitions > 0 && !drawn.ordered ? partitions + 2 : partitions;
  const plan = {
    ...drawn,
    keepAliveMs: 1000,
    pace: 8,
    sources: Math.max(1, mostPartitions) + drawn.topics - 1,
    entrySize: random.pick(1, 5),
    ordersFreshOnes: false,
    nacksLocally: true,
  };
  const harness = pulsarHarness({ binary: true });
  await harness.start();
  const stage = openStage(harness);
  const topics = range(plan.topics).map(() => harness.newTopic());
  const partitionsPath = `${topicPath(topics[0])}/partitions`;
  if (partitions > 0) await harness.admin('PUT', partitionsPath, partitions);

  let lastEdit = Promise.resolve();
  const inTurn = (edit) => () => (lastEdit = lastEdit.then(edit));
  const unload = () => {
    const topic = random.pick(...topics);
    const part = topic === topics[0] && partitions > 0 ? `-partition-${random.between(0, 1)}` : '';
    return harness.admin('PUT', `${topicPath(topic + part)}/unload`);
  };
  const grow = () => partitions < mostPartitions && harness.admin('POST', partitionsPath, ++partitions);
  return {
    stage,
    url: harness.url,
    plan,
    topics,
    producerOptions: { batching: { maxMessages: plan.entrySize }, discoveryIntervalMs: 300 },
    faults: [inTurn(unload), inTurn(grow)],
    heal: () => lastEdit,
  };
}
