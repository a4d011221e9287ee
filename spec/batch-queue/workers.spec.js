import { expect } from 'chai';
import sinon from 'sinon';
import { platform } from '#platform';
import { ThreadPolicy } from '../../lib/batch-queue/index.js';
import { afterSpec } from '../support/cleanup.js';
import { failsWith, range } from '../support/waiting.js';
import { openQueue } from './rig.js';

const consumer = new URL('./tally-worker.js', import.meta.url);
const newTally = (keys) => new Int32Array(new SharedArrayBuffer(4 * (keys + 1)));

describe('BatchQueue on worker threads', () => {
  it('keeps order, batch size and back-pressure on every thread, and ends them at shutdown', async () => {
    const workers = [];
    const onWorker = (worker) => workers.push(worker);
    process.on('worker', onWorker);
    afterSpec(() => process.off('worker', onWorker));
    const tally = newTally(5);
    const { queue, logger } = openQueue({
      consumer,
      threads: ThreadPolicy.fixed(2),
      partitions: 4,
      partitionBy: (item) => item.key,
      bufferSize: 20,
      maxBatchSize: 10,
    });
    for (const index of range(200)) {
      for (const key of range(5)) await queue.put({ tally, key, index });
      expect(queue.stats().queued).to.be.at.most(80);
    }
    await queue.shutdown();

    sinon.assert.notCalled(logger.error);
    expect([...tally.subarray(0, 5)]).to.deep.equal(Array(5).fill(200));
    expect(tally[5].toString(2).match(/1/g), 'threads').to.have.length(2);
    expect(queue.stats().batches).to.be.at.least(100);
    expect(
      workers.map(({ threadId }) => threadId),
      'threads that have ended',
    ).to.deep.equal([-1, -1]);
  });

  it('gives a throw, a crash and an item that cannot be copied to onError, and goes on', async () => {
    const failures = [];
    const tally = newTally(1);
    const onError = (error, batch) => failures.push([error.code, batch[0].fault]);
    const { queue, offer } = openQueue({
      consumer,
      threads: ThreadPolicy.fixed(1),
      maxBatchSize: 1,
      onError,
    });
    offer({ fault: 'throw' }, { fault: 'exit' }, { fault: Math.abs }, { tally, key: 0, index: 0 });
    await queue.flush();
    expect(failures).to.deep.equal([
      ['E_BOOM', 'throw'],
      ['INVALID_STATE', 'exit'],
      ['INVALID_OPTION', Math.abs],
    ]);
    expect(tally[0]).to.equal(1);
  });

  it('starts no thread before there is an item', async () => {
    const startThread = sinon.spy(platform, 'startThread');
    await openQueue({ consumer, threads: ThreadPolicy.cpuCores(1) }).queue.shutdown();
    sinon.assert.notCalled(startThread);
  });

  it('is UNSUPPORTED at once where there are no threads', async () => {
    sinon.stub(platform, 'startThread').value(undefined);
    await failsWith(() => openQueue({ consumer, threads: ThreadPolicy.fixed(1) }), 'UNSUPPORTED');
  });
});
