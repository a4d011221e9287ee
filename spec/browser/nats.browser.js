/* global millrace */
import { nkeys } from '@nats-io/nats-core';
import { expect } from 'chai';
import { jetstream } from '../../lib/protocols/jetstream/index.js';
import { connectPeer } from '../brokers/nats-peer.js';
import { startNats } from '../brokers/nats-server.js';
import { operatorMode } from '../protocols/jetstream/credentials.js';
import { afterSpec } from '../support/cleanup.js';
import { describeInPage } from './in-page.js';

const seedOf = (user) => Buffer.from(user.getSeed()).toString();

describeInPage({
  name: 'NATS',
  kind: 'jetstream',
  protocol: { createStream: true },
  nodeProtocol: () => jetstream({ createStream: true }),
  refusal: 'AUTH_FAILED',
  async start() {
    const token = 'the-right-token';
    const server = await startNats('2.9', { config: `authorization { token: "${token}" }` });
    const peer = await connectPeer(server.url, { token });
    return {
      url: server.url,
      token,
      backlog: (topic, subscription) => peer.backlog(topic, subscription),
      stop: () => peer.close().finally(() => server.stop()),
    };
  },
  more(stage) {
    async function expectOnly(config, right, wrong) {
      const server = await startNats('2.9', { config });
      afterSpec(() => server.stop());
      const outcome = await stage.page.evaluate(
        async ([url, work, right, wrong]) => {
          const as = (auth) =>
            millrace.connect({ kind: 'jetstream', url, protocol: { createStream: true, auth } });
          const client = as(right);
          const consumer = await client.subscribe(work);
          await (await client.createProducer({ topic: work.topic })).send('signed in');
          const { code } = await millrace.failure(() => as(wrong).subscribe(work));
          return [(await consumer.receive()).text(), code];
        },
        [server.url, stage.work, right, wrong],
      );
      expect(outcome).to.deep.equal(['signed in', 'AUTH_FAILED']);
    }

    it('signs in with an nkey, and is refused with another', async () => {
      const [user, stranger] = [nkeys.createUser(), nkeys.createUser()];
      const config = `authorization { users: [{ nkey: ${user.getPublicKey()} }] }`;
      await expectOnly(config, { nkeySeed: seedOf(user) }, { nkeySeed: seedOf(stranger) });
    });

    it("signs in with a creds file, and is refused with another's seed", async () => {
      const { config, creds, stolen } = operatorMode();
      await expectOnly(config, { creds }, { creds: stolen });
    });

    it('signs in with a user and password, and is refused with a wrong one', async () => {
      const config = 'authorization { user: miller, password: grist }';
      await expectOnly(config, { user: 'miller', password: 'grist' }, { user: 'miller', password: 'chaff' });
    });
  },
});
