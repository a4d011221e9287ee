import { expect } from 'chai';
import { connectPeer } from '../brokers/nats-peer.js';
import { NATS_RELEASES } from '../brokers/nats-releases.js';
import { startNats } from '../brokers/nats-server.js';
import { afterSpec } from '../support/cleanup.js';
import { range } from '../support/waiting.js';
import { startExample } from './start-example.js';

const COUNT = 100_000;
const TOPIC = 'example-greetings';

describe('the listener example', () => {
  for (const release of NATS_RELEASES) {
    it(`consumes 100,000 messages that nats.js published to NATS ${release}, and leaves none pending`, async () => {
      const server = await startNats(release);
      afterSpec(() => server.stop());
      const peer = await connectPeer(server.url);
      afterSpec(() => peer.close());
      await peer.manager.streams.add({ name: 'greetings', subjects: [TOPIC] });
      await peer.publish(TOPIC, COUNT);

      const run = startExample('listener.ts', '--url', server.url, '--protocol', 'jetstream');
      afterSpec(() => run.kill());
      const lines = await run.lines();

      expect(lines.pop()).to.equal(`acked ${COUNT}`);
      expect(range(COUNT).find((index) => lines[index] !== `received ${index}`)).to.equal(undefined);
      expect(lines).to.have.length(COUNT);
      const durable = await peer.durable(TOPIC, 'example-listener');
      expect(durable).to.include({ num_pending: 0, num_ack_pending: 0, num_redelivered: 0 });
    });
  }
});
