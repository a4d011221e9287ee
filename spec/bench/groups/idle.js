// A count of wake-ups does not depend on load, and an idle consumer causes none, so these run once, beside the others.
import { withChild } from '../child.js';
import { newSubscriptionName } from '../measure/consuming.js';
import { atMost, metricOf } from './targets.js';

const PROCESS = new URL('../processes/idle.js', import.meta.url);
const BROKERS = { embedded: 'Embedded broker', nats: 'JetStream', pulsar: 'Pulsar' };
const DEFAULT_KEEP_ALIVE_MS = 15_000;
const INTERVALS = 2;
/**
 * In each interval, keep-alive may wake to hear the peer and to check for silence. On JetStream it is the three
 * heartbeats of the open pull, which take the place of the probe.
 */
const KEEP_ALIVE_WAKE_UPS = { embedded: 2, nats: 3, pulsar: 2 };

async function measure({ plan, broker }) {
  const { url, protocol } = broker;
  const topic = await broker.backlog({ total: 0 });
  const keepAliveMs = Math.max(1000, plan.sized(DEFAULT_KEEP_ALIVE_MS));
  const times = {
    keepAliveMs,
    settleMs: keepAliveMs / 4,
    watchMs: INTERVALS * keepAliveMs,
    burstMs: keepAliveMs / 60,
  };
  const run = { url, protocol, topic, subscription: newSubscriptionName(), ...times };
  const wakeUps = await withChild(PROCESS, (child) => child.call('watch', run));
  return { wakeUps: wakeUps.length, wakeTimes: wakeUps.map((ms) => (ms / 1000).toFixed(1)).join(', ') };
}

const cases = Object.entries(BROKERS).map(([broker, title]) => ({
  id: `idle-${broker}`,
  title,
  broker,
  runsAlongside: true,
  measure,
}));

export default {
  id: 'idle',
  title: 'An idle consumer, over two keep-alive intervals (one run)',
  cases,
  rows: cases.map((one) => ({
    id: `wake-ups-${one.broker}`,
    title: `${one.title}: wake-ups of an idle consumer in two keep-alive intervals`,
    ...metricOf('wakeUps', one),
    must: atMost(KEEP_ALIVE_WAKE_UPS[one.broker] * INTERVALS),
  })),
};
