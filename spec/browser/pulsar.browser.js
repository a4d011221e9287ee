/* global millrace */
import { expect } from 'chai';
import { pulsar } from '../../lib/protocols/pulsar/index.js';
import { subscriptionStats } from '../brokers/pulsar-harness.js';
import { startPulsar } from '../brokers/pulsar-server.js';
import { describeInPage } from './in-page.js';

describeInPage({
  name: 'Pulsar',
  kind: 'pulsar',
  nodeProtocol: pulsar,
  // Pulsar refuses with an HTTP status, which a browser hides.
  refusal: 'CONNECTION_FAILED',
  async start() {
    const { url, token, admin, stop } = await startPulsar({ auth: true });
    const backlog = async (...which) => (await subscriptionStats(admin, ...which))?.msgBacklog;
    return { url, token: token(), backlog, stop };
  },
  more(stage) {
    it('names adminUrl when seek cannot reach the admin API from another origin', async () => {
      const { message } = await stage.page.evaluate(
        async ([client, work]) => {
          const consumer = await millrace.connect(client).subscribe(work);
          return millrace.failure(() => consumer.seek('Earliest'));
        },
        [stage.client, stage.work],
      );
      expect(message).to.include('adminUrl');
    });
  },
});
