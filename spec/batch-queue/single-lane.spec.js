import { expect } from 'chai';
import sinon from 'sinon';
import * as browser from '../../lib/batch-queue/single-lane-browser.js';
import * as node from '../../lib/batch-queue/single-lane.js';
import { afterSpec } from '../support/cleanup.js';
import { recordingLogger } from '../support/clients.js';
import { nextTurn, range, until } from '../support/waiting.js';

for (const [name, { singleLane }] of Object.entries({ Node: node, browsers: browser })) {
  describe(`singleLane in ${name}`, () => {
    function openLane(options) {
      const batches = [];
      const logger = recordingLogger();
      const consumer = (batch) => void batches.push(batch);
      const lane = singleLane({ consumer, maxBatchSize: 3, lingerMs: 60_000, logger, ...options });
      afterSpec(() => lane.shutdown());
      return { lane, batches, logger };
    }
    const failing = (batch) => {
      throw new Error(`no ${batch}`);
    };

    it('hands full batches over in order, never inside offer, and the rest at flush', async () => {
      const { lane, batches } = openLane();
      for (const item of range(7)) expect(lane.offer(item)).to.equal(true);
      expect(batches).to.deep.equal([]);
      await until(() => batches.length === 2);
      await lane.flush();
      expect(batches).to.deep.equal([[0, 1, 2], [3, 4, 5], [6]]);
    });

    it('waits for lingerMs', async () => {
      const clock = sinon.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
      const { lane, batches } = openLane({ lingerMs: 10 });
      lane.offer(1);
      clock.tick(9);
      await nextTurn();
      lane.offer(2);
      clock.tick(1);
      await until(() => batches.length > 0);
      expect(batches).to.deep.equal([[1, 2]]);
    });

    it('gives what the consumer throws to onError, or else to the logger, and goes on', async () => {
      const onError = sinon.spy();
      const [heard, unheard] = [openLane({ consumer: failing, onError }), openLane({ consumer: failing })];
      for (const { lane } of [heard, unheard]) {
        for (const item of range(4)) lane.offer(item);
        await lane.flush();
      }
      expect(onError.args.map(([error]) => error.message)).to.deep.equal(['no 0,1,2', 'no 3']);
      expect(unheard.logger.lines.map(({ detail }) => detail.message)).to.deep.equal(['no 0,1,2', 'no 3']);
      expect(heard.logger.lines).to.deep.equal([]);
    });

    it('hands over what is left at shutdown, and takes no more', async () => {
      const { lane, batches } = openLane();
      lane.offer(1);
      const done = lane.shutdown();
      expect(lane.offer(2)).to.equal(false);
      await done;
      expect(batches).to.deep.equal([[1]]);
    });
  });
}
