import { expect } from 'chai';
import sinon from 'sinon';
import { BatchQueue, ThreadPolicy } from '../../lib/batch-queue/index.js';
import { WorkerPool } from '../../lib/scheduling/worker-pool.js';
import { afterSpec } from '../support/cleanup.js';
import { failsWith } from '../support/waiting.js';

const inline = (source) => new URL(`data:text/javascript,${encodeURIComponent(source)}`);
const neverLoading = {
  awaits: inline('setInterval(() => {}, 1000); await new Promise(() => {});'),
  spins: inline('for (;;);'),
};

describe('a module for worker threads', () => {
  for (const [name, module] of Object.entries(neverLoading)) {
    it(`fails the start with TIMEOUT if it ${name} for ever as it loads`, async () => {
      const pool = new WorkerPool({ module, size: 2, input: 'batch', loadTimeoutMs: 100, logger: console });
      await failsWith(pool.start(), 'TIMEOUT', /did not load .* within 100 ms.* loadTimeoutMs/);
    });
  }

  it("fails a BatchQueue's batch if it never loads, so that shutdown ends", async () => {
    const onError = sinon.spy();
    const threads = ThreadPolicy.fixed(1, { loadTimeoutMs: 100 });
    const queue = new BatchQueue({
      consumer: neverLoading.awaits,
      threads,
      onError,
      shutdownTimeoutMs: 60_000,
    });
    afterSpec(() => queue.shutdown());
    await queue.put('item');
    await queue.shutdown();
    sinon.assert.calledOnceWithMatch(onError, { code: 'TIMEOUT' }, ['item']);
  });

  it('has 30 seconds to load, unless its policy says otherwise', async () => {
    expect(ThreadPolicy.fixed(1).loadTimeoutMs).to.equal(30_000);
    expect(ThreadPolicy.cpuCores(1, { loadTimeoutMs: 5 }).loadTimeoutMs).to.equal(5);
    await failsWith(
      () => ThreadPolicy.fixed(1, { loadTimeoutMs: 0 }),
      'INVALID_OPTION',
      /^loadTimeoutMs must/,
    );
  });
});
