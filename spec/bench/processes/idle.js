// Notes when a consumer with nothing to do runs any callback at all.
import { createHook } from 'node:async_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import { answerCalls } from '../child.js';
import { connect } from '../clients/millrace.js';

answerCalls({
  /** Gives the times of the wake-ups, in ms after subscribing. Callbacks within `burstMs` count as one. */
  async watch({ topic, subscription, keepAliveMs, settleMs, watchMs, burstMs, ...broker }) {
    const client = await connect(broker, { keepAliveMs });
    const consumer = await client.subscribe({ topic, subscription, listener() {} });
    const subscribedAt = performance.now();
    const wakeUps = [];
    const before = () => {
      const at = performance.now() - subscribedAt;
      const isWatched = at >= settleMs && at < settleMs + watchMs;
      if (isWatched && at - (wakeUps.at(-1) ?? -Infinity) > burstMs) wakeUps.push(at);
    };
    const hook = createHook({ before }).enable();
    await sleep(settleMs + watchMs + burstMs);
    hook.disable();
    const { reconnects } = consumer.stats();
    if (reconnects > 0 || consumer.health().status !== 'idle')
      throw new Error('The consumer did not stay idle');
    return wakeUps;
  },
});
