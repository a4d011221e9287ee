// Shows which settings suit the peers best on this machine.
import { backlogCase } from '../measure/backlog.js';
import { PEER, SMALL } from './jetstream.js';
import { ADDON, BATCHED } from './pulsar.js';

/** 750 is the default at this window. */
const thresholds = ['callback', 'iterator'].flatMap((style) =>
  [100, 250, 500, 750].map((threshold) =>
    backlogCase({
      id: `natsjs-${style}-at-${threshold}`,
      title: `nats.js ${style}, \`threshold_messages: ${threshold}\``,
      ...SMALL,
      ...PEER,
      style,
      threshold,
    }),
  ),
);

/** -1, for no limit, is the default. */
const batchSizes = [-1, 25, 50, 100, 250, 1000].map((maxNumMessages) =>
  backlogCase({
    id: `add-on-at-${maxNumMessages}`,
    title: `Add-on, \`batchReceive\`, \`maxNumMessages: ${maxNumMessages}\``,
    ...BATCHED,
    ...ADDON,
    style: 'batchReceive',
    maxNumMessages,
  }),
);

export default {
  id: 'peer-settings',
  title: "The peers' settings, 100 B",
  isOptional: true,
  cases: [...thresholds, ...batchSizes],
  rows: [],
};
