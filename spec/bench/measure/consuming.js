import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { withChild } from '../child.js';
import { now } from '../payload.js';

const CONSUMER = new URL('../processes/consumer.js', import.meta.url);
const ACK_TIMEOUT_MS = 20_000;

/** Millrace's default receiver queue, which the other clients are given too. */
export const WINDOW = 1000;

let subscriptions = 0;

/** Names are of one length, because JetStream repeats them in every ack. */
export const newSubscriptionName = () => `run-${String(++subscriptions).padStart(4, '0')}`;

async function untilNothingPending(broker, topic, subscription) {
  const deadline = performance.now() + ACK_TIMEOUT_MS;
  for (let pending; (pending = await broker.pending(topic, subscription)) !== 0; await sleep(1)) {
    if (performance.now() > deadline)
      throw new Error(`Every message was handled, but ${pending} were not acked`);
  }
}

function profileFiles({ id, client }, { plan, round }) {
  const file = (directory, extension) => directory && join(directory, `${id}.${round}.${extension}`);
  if (client !== 'millrace') return {};
  return {
    cpuProfile: file(plan.cpuProfiles, 'cpuprofile'),
    heapProfile: file(plan.heapProfiles, 'heapprofile'),
  };
}

/**
 * Consumes a topic in a new process, on a new subscription. `publish`, if given, starts once it has subscribed.
 * The broker is not asked for its count until the last message has been handled.
 */
export async function consumeTopic(run, context, publish) {
  const { broker } = context;
  const { topic, total, warmUp } = run;
  const subscription = newSubscriptionName();
  await broker.createSubscription?.(topic, subscription);
  const sample = await withChild(CONSUMER, async (child) => {
    const { url, protocol } = broker;
    await child.call('subscribe', {
      window: WINDOW,
      ...run,
      ...profileFiles(run, context),
      url,
      protocol,
      subscription,
    });
    await Promise.all([child.call('handleAll'), publish?.()]);
    await untilNothingPending(broker, topic, subscription);
    const stoppedAt = now();
    const { startedAt, cpuMicroseconds, ...rest } = await child.call('stop');
    const count = total - warmUp;
    return { rate: (count * 1e6) / (stoppedAt - startedAt), cpu: cpuMicroseconds / count, ...rest };
  });
  await broker.deleteSubscription?.(topic, subscription);
  return sample;
}
