import { backlogCase } from '../measure/backlog.js';
import { atLeast, ratio } from './targets.js';

/** nats.js pulls again when this few of its window are left. The group peer-settings compares the choices. */
export const PEER = { client: 'nats', threshold: 500 };
// V8 goes on compiling the code that runs once a frame, or once a batch, for some hundred thousand messages.
export const SMALL = { broker: 'nats', warmUp: 400_000, count: 300_000 };
const LARGE = { broker: 'nats', warmUp: 350_000, count: 200_000, size: 1024 };

const define = (id, title, style, fields) => backlogCase({ id, title, style, ...fields });

const listener = define('js-listener', 'Millrace listener, 100 B', 'listener', SMALL);
export const callback = define('natsjs-callback', 'nats.js callback, 100 B', 'callback', {
  ...SMALL,
  ...PEER,
});
const asyncListener = define('js-async', 'Millrace async listener, 100 B', 'async', SMALL);
const iterator = define('natsjs-iterator', 'nats.js iterator, 100 B', 'iterator', { ...SMALL, ...PEER });
const receive = define('js-receive', 'Millrace `receive()`, 100 B', 'receive', SMALL);
const next = define('natsjs-next', 'nats.js `next()`, 100 B', 'next', {
  ...SMALL,
  ...PEER,
  warmUp: 4000,
  count: 4000,
});
const largeListener = define('js-listener-1k', 'Millrace listener, 1 KiB', 'listener', LARGE);
const largeCallback = define('natsjs-callback-1k', 'nats.js callback, 1 KiB', 'callback', {
  ...LARGE,
  ...PEER,
});

export default {
  id: 'jetstream',
  title: 'JetStream, window 1000',
  cases: [listener, callback, asyncListener, iterator, receive, next, largeListener, largeCallback],
  rows: [
    {
      id: 'callback-cpu',
      title: "JetStream, 100 B: nats.js callback's CPU a message over ours",
      ...ratio('cpu', callback, listener),
      must: atLeast(1.6),
      goal: atLeast(2.5),
    },
    {
      id: 'callback-cpu-1k',
      title: "JetStream, 1 KiB: nats.js callback's CPU a message over ours",
      ...ratio('cpu', largeCallback, largeListener),
      must: atLeast(1.4),
      goal: atLeast(2.5),
    },
    {
      id: 'iterator-cpu',
      title: "JetStream: nats.js iterator's CPU a message over our async listener's",
      ...ratio('cpu', iterator, asyncListener),
      must: atLeast(3.5),
      goal: atLeast(6),
    },
    {
      id: 'iterator-rate',
      title: "JetStream: our async listener's messages a second over the iterator's",
      ...ratio('rate', asyncListener, iterator),
      must: atLeast(1.6),
      goal: atLeast(2.3),
    },
    {
      id: 'callback-rate',
      title: "JetStream: our listener's messages a second over the callback's",
      ...ratio('rate', listener, callback),
      must: atLeast(0.9),
      goal: atLeast(1.2),
    },
    {
      id: 'receive-rate',
      title: 'JetStream: our `receive()` over nats.js `next()`, messages a second',
      ...ratio('rate', receive, next),
      must: atLeast(12),
      goal: atLeast(25),
    },
  ],
};
