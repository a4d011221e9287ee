import { startBroker } from '../../lib/broker/index.js';
import { describeInPage } from './in-page.js';

describeInPage({
  name: 'the embedded broker',
  kind: 'native',
  refusal: 'AUTH_FAILED',
  async start() {
    const token = 'the-right-token';
    const broker = await startBroker({ token });
    return {
      url: broker.url,
      token,
      backlog: (topic, subscription) => broker.stats(topic, subscription)?.backlog,
      stop: () => broker.close(),
    };
  },
});
