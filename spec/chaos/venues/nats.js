// Each run has a server of its own, so that it can restart it.
import { natsHarness } from '../../brokers/nats-harness.js';
import { afterSpec } from '../../support/cleanup.js';
import { openStage } from '../../support/stage.js';
import { range, until } from '../../support/waiting.js';
import { drawPlan } from '../plan.js';

const NANOS_PER_MS = 1_000_000;

/** @returns {Promise<import('../plan.js').Venue>} */
export async function natsVenue(random, transport) {
  const plan = drawNatsPlan(random);
  const harness = natsHarness('current', transport);
  afterSpec(() => harness.stop());
  await harness.start();
  const stage = openStage(harness);
  const { manager, streamOf, connection } = harness.peer;
  const topics = range(plan.topics).map(() => harness.newTopic());
  if (plan.sources === 1) await manager.streams.add({ name: 'orders', subjects: topics });
  const founder = await stage.subscribe({ topics, subscriptionType: plan.subscriptionType });
  await founder.close();
  const streams = [...new Set(await Promise.all(topics.map(streamOf)))];

  // The operator does one thing at a time, and so never asks a server that is restarting.
  let lastEdit = Promise.resolve();
  const inTurn = (edit) => (lastEdit = lastEdit.then(edit));
  const onDurables = (edit) => inTurn(() => Promise.all(streams.map(edit)));
  const update = (config) => onDurables((stream) => manager.consumers.update(stream, 'work', config));
  const pauseFor = (ms) =>
    onDurables((stream) => manager.consumers.pause(stream, 'work', new Date(Date.now() + ms)));
  const restart = (signal) =>
    inTurn(async () => {
      await harness.server.restart(signal);
      const answers = () => connection.request('$JS.API.INFO', '', { timeout: 500 }).catch(() => false);
      await until(answers, { everyMs: 50, timeoutMs: 60_000 });
    });

  // What a broken link loses returns only when its lease and its consumer's pin have run out.
  const leaseMs = plan.isRough ? 2000 : 20_000;
  const pin = plan.subscriptionType === 'Failover' && { priority_timeout: 1.5 * leaseMs * NANOS_PER_MS };
  await update({ ack_wait: leaseMs * NANOS_PER_MS, ...pin });
  return {
    stage,
    url: harness.url,
    plan,
    topics,
    faults: [
      () => update({ ack_wait: (leaseMs / 2) * NANOS_PER_MS }),
      () => update({ max_ack_pending: random.pick(1, 5, 50) }),
      () => update({ max_ack_pending: -1 }),
      () => pauseFor(random.between(50, 800)),
      ...(plan.isRough ? [() => restart(random.pick('SIGINT', 'SIGKILL'))] : []),
    ],
    // A limit of one would take a round trip for each message.
    heal: () => update({ max_ack_pending: 50 }),
  };
}

/** JetStream keeps order for one consumer at a time, and only while nothing is lost in transit. */
function drawNatsPlan(random) {
  const plan = drawPlan(random, ['Shared', 'Failover']);
  const ordered = random.chance(0.4);
  return {
    ...plan,
    ordered,
    // Even on Failover: when two standbys bid at once, the server shuffles what was handed back.
    ...(ordered && { workers: 1, overlapsRestarts: false }),
    isRough: !ordered,
    keepAliveMs: ordered ? 15_000 : 500,
    pace: 5,
    sources: random.pick(1, plan.topics),
    // A server that is killed forgets its latest deliveries.
    ordersFreshOnes: ordered,
  };
}
