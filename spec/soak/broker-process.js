import { startBroker } from 'millrace/broker';
import { answerCalls } from '../bench/child.js';
import { takeSample } from './sample.js';

let broker;

answerCalls({
  async start(options) {
    broker = await startBroker(options);
    return broker.url;
  },
  stats: (topic, subscription) => broker.stats(topic, subscription),
  dropConnections: () => broker.faults.dropConnections(),
  sample: () => takeSample(),
});
