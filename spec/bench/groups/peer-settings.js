// Shows which refill threshold suits nats.js best on this machine. 750 is its default at this window.
import { backlogCase } from '../measure/backlog.js';
import { PEER, SMALL } from './jetstream.js';

export default {
  id: 'peer-settings',
  title: 'nats.js by `threshold_messages`, 100 B',
  isOptional: true,
  cases: ['callback', 'iterator'].flatMap((style) =>
    [100, 250, 500, 750].map((threshold) =>
      backlogCase({
        id: `natsjs-${style}-at-${threshold}`,
        title: `${style}, ${threshold}`,
        ...SMALL,
        ...PEER,
        style,
        threshold,
      }),
    ),
  ),
  rows: [],
};
