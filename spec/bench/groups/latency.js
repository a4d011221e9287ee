import { latencyCase } from '../measure/latency.js';
import { PEER } from './jetstream.js';
import { atLeast, atMost, ratio } from './targets.js';

// The ids are of one length, since they name the subjects.
const ours = latencyCase({
  id: 'latency-ours',
  title: 'Millrace listener',
  client: 'millrace',
  style: 'async',
});
const peer = latencyCase({ id: 'latency-peer', title: 'nats.js callback', ...PEER, style: 'callback' });

export default {
  id: 'latency',
  title: 'NATS over TCP, from publish to listener at 1,000 a second',
  cases: [ours, peer],
  rows: [
    {
      id: 'latency-p50',
      title: "NATS at 1,000 a second: our p50 over the callback's",
      ...ratio('p50', ours, peer),
      must: atMost(1.15),
      goal: atMost(0.9),
    },
    {
      id: 'latency-p99',
      title: "NATS at 1,000 a second: the callback's p99 over ours",
      ...ratio('p99', peer, ours),
      must: atLeast(0.9),
      goal: atLeast(1.2),
    },
    {
      id: 'latency-cpu',
      title: "NATS at 1,000 a second: the callback's CPU a message over ours",
      ...ratio('cpu', peer, ours),
      must: atLeast(1),
      goal: atLeast(1.3),
    },
  ],
};
