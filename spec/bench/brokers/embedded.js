import { Client } from 'millrace';
import { startChild } from '../child.js';
import { publishBacklog, sharedBacklogs } from './backlogs.js';

const BROKER = new URL('../processes/broker.js', import.meta.url);

export async function startEmbedded() {
  // Room for every backlog at once, so that none is evicted.
  const child = startChild(BROKER, { execArgv: ['--expose-gc', '--max-old-space-size=8192'] });
  const url = await child.call('start', { maxBytes: 2 ** 33 });
  return {
    protocol: 'native',
    url,
    backlog: sharedBacklogs('bench', async (topic, backlog) => {
      await publishBacklog(new Client({ url }), topic, backlog);
      await child.call('collectGarbage');
    }),
    pending: async (topic, subscription) => (await child.call('stats', topic, subscription)).backlog,
    stop: child.stop,
  };
}
