import sinon from 'sinon';
import { runCleanups } from './cleanup.js';

export const mochaHooks = {
  async afterEach() {
    this.timeout(60_000);
    sinon.restore();
    await runCleanups();
  },
};
