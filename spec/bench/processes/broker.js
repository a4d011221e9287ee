import { startBroker } from 'millrace/broker';
import { answerCalls } from '../child.js';

let broker;

answerCalls({
  async start(options) {
    broker = await startBroker(options);
    return broker.url;
  },
  stats: (topic, subscription) => broker.stats(topic, subscription),
  collectGarbage: () => globalThis.gc(),
});
