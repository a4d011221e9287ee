import { latencyCase } from '../measure/latency.js';
import { PEER } from './jetstream.js';
import { atMost, ratio } from './targets.js';

// The ids are of one length, since they name the subjects.
const ours = latencyCase({
  id: 'latency-ours',
  title: 'Millrace listener',
  client: 'millrace',
  style: 'listener',
});
const peer = latencyCase({ id: 'latency-peer', title: 'nats.js callback', ...PEER, style: 'callback' });

export default {
  id: 'latency',
  title: 'JetStream, from publish to listener at 1,000 a second',
  cases: [ours, peer],
  rows: [
    {
      id: 'latency-p50',
      title: 'JetStream: publish-to-listener p50, ours over nats.js',
      ...ratio('p50', ours, peer),
      must: atMost(1.15),
      goal: atMost(0.9),
    },
    { id: 'latency-p99', title: 'JetStream: the same at p99', ...ratio('p99', ours, peer) },
  ],
};
