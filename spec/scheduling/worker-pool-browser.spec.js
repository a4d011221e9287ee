import sinon from 'sinon';
import { platform } from '#platform';
import { WorkerPool } from '../../lib/scheduling/worker-pool-browser.js';
import { failsWith } from '../support/waiting.js';

describe('WorkerPool in browsers', () => {
  it('is UNSUPPORTED, and names the alternative', async () => {
    sinon.stub(platform, 'startThread').value(undefined);
    await failsWith(() => new WorkerPool({}), 'UNSUPPORTED', 'ThreadPolicy.ioBound()');
  });
});
