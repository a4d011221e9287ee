import { getEventListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { getHeapSpaceStatistics } from 'node:v8';

/** Time for a closed socket to be let go of, and for the buffers that a collection freed to be swept. */
const SETTLE_MS = 20;

const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

function countListeners(target) {
  if (target instanceof AbortSignal) return getEventListeners(target, 'abort').length;
  return sum(target.eventNames().map((name) => target.listenerCount(name)));
}

/** What this process holds after a full collection. `watched` are its long-lived emitters and signals. */
export async function takeSample(watched = []) {
  for (let pass = 0; pass < 2; pass++) {
    await sleep(SETTLE_MS);
    globalThis.gc();
  }
  // Machine code comes and goes as the compiler sees fit.
  const spaces = getHeapSpaceStatistics().filter((space) => !space.space_name.startsWith('code'));
  const resources = process.getActiveResourcesInfo();
  const count = (...types) => resources.filter((type) => types.includes(type)).length;
  return {
    heap: Math.round(sum(spaces.map((space) => space.space_used_size)) / 1024),
    buffers: Math.round(process.memoryUsage().arrayBuffers / 1024),
    timers: count('Timeout', 'Immediate'),
    listeners: sum([process, ...watched].map(countListeners)),
    sockets: count('TCPSocketWrap'),
  };
}
