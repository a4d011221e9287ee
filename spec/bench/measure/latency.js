import { setImmediate as nextTurn } from 'node:timers/promises';
import { now, timedPayload } from '../payload.js';
import { consumeTopic } from './consuming.js';

const SIZE = 100;
const WARM_UP = { count: 20_000, gapMicroseconds: 200 };
const MEASURED = { count: 4000, gapMicroseconds: 1000 };

const neverNotified = new Int32Array(new SharedArrayBuffer(4));

/** Timers are too coarse for this pace, and spinning would take a core, so the thread sleeps between sends. */
async function publishEvenly(send, first, count, gapMicroseconds) {
  const startedAt = now();
  for (let at = 0; at < count; at++) {
    Atomics.wait(neverNotified, 0, 0, Math.max(0, startedAt + (at + 1) * gapMicroseconds - now()) / 1000);
    send(timedPayload(first + at, SIZE));
    await nextTurn();
  }
}

/** A case that times messages from this process's publish, through JetStream, to the listener. */
export function latencyCase(fields) {
  return {
    ...fields,
    broker: 'nats',
    async measure(context) {
      const { plan, broker, round } = context;
      const topic = `${fields.id}-${round}`;
      const [warmUp, count] = [plan.sized(WARM_UP.count), plan.sized(MEASURED.count)];
      const send = (bytes) => broker.send(topic, bytes);
      await broker.createTopic(topic);
      const run = { ...fields, topic, size: SIZE, warmUp, total: warmUp + count, isTimed: true };
      const { p50, p99, cpu } = await consumeTopic(run, context, async () => {
        await publishEvenly(send, 0, warmUp, WARM_UP.gapMicroseconds);
        await publishEvenly(send, warmUp, count, MEASURED.gapMicroseconds);
      });
      return { p50, p99, cpu };
    },
  };
}
