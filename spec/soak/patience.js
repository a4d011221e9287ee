import { setTimeout as sleep } from 'node:timers/promises';

const PATIENCE_MS = 60_000;

/** Waits for a condition, which may be async. */
export async function waitFor(what, condition) {
  const deadline = performance.now() + PATIENCE_MS;
  while (!(await condition())) {
    if (performance.now() > deadline) throw new Error(`Gave up waiting for ${what}`);
    await sleep(2);
  }
}

/** Waits for a promise, so that a hang becomes a failure. */
export async function inTime(what, promise) {
  let timer;
  const late = new Promise((_, reject) => {
    timer = setTimeout(() => reject(new Error(`Gave up waiting for ${what}`)), PATIENCE_MS);
  });
  try {
    return await Promise.race([promise, late]);
  } finally {
    clearTimeout(timer);
  }
}

export const untilDrained = (broker, topic, subscription) =>
  waitFor(
    `${topic} to be acked`,
    async () => (await broker.call('stats', topic, subscription)).backlog === 0,
  );
