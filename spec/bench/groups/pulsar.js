import { backlogCase } from '../measure/backlog.js';
import { atLeast, ratio } from './targets.js';

const BACKLOG = { broker: 'pulsar', warmUp: 40_000, count: 30_000 };

const listener = backlogCase({
  id: 'pulsar-listener',
  title: 'Millrace listener',
  ...BACKLOG,
  style: 'listener',
});
const plain = backlogCase({
  id: 'pulsar-plain',
  title: 'Plain `ws` loop',
  ...BACKLOG,
  client: 'plain-pulsar',
});

export default {
  id: 'pulsar',
  title: 'Pulsar, 100 B',
  cases: [listener, plain],
  rows: [
    {
      id: 'pulsar-cpu',
      title: "Pulsar: a plain `ws` loop's CPU a message over ours",
      ...ratio('cpu', plain, listener),
      must: atLeast(1.3),
      goal: atLeast(2),
    },
  ],
};
