import { expect } from 'chai';
import sinon from 'sinon';
import { platform } from '#platform';
import { checkRunnable, ThreadPolicy, threadPolicy } from '../../lib/scheduling/thread-policy.js';
import { failsWith } from '../support/waiting.js';

describe('ThreadPolicy', () => {
  it('puts ioBound on the event loop, and fixed on workers', () => {
    expect({ ...ThreadPolicy.ioBound(5000) }).to.deep.equal({ count: 5000, usesWorkers: false });
    expect({ ...ThreadPolicy.fixed(3) }).to.deep.equal({ count: 3, usesWorkers: true });
  });

  it('sizes cpuCores to the machine, rounded and never below one', () => {
    sinon.replace(platform, 'cores', () => 6);
    const policies = [0.01, 0.25, 0.4, 1, 2].map((multiplier) => ThreadPolicy.cpuCores(multiplier));
    expect(policies.map(({ count }) => count)).to.deep.equal([1, 2, 2, 6, 12]);
    expect(policies.every(({ usesWorkers }) => usesWorkers)).to.equal(true);
  });

  it('cannot be changed', () => {
    expect(() => (ThreadPolicy.ioBound(1).count = 0)).to.throw(TypeError);
  });

  it('refuses a count or multiplier that makes no sense, naming the method', async () => {
    const wrong = { ioBound: [1.5], fixed: [1.5, 1025], cpuCores: [1e6] };
    for (const [method, own] of Object.entries(wrong)) {
      for (const value of [0, -1, NaN, Infinity, '2', undefined, ...own]) {
        await failsWith(() => ThreadPolicy[method](value), 'INVALID_OPTION', `ThreadPolicy.${method}()`);
      }
    }
  });

  describe('as an option', () => {
    it('is itself, or a number of lanes', () => {
      const policy = ThreadPolicy.fixed(2);
      expect(threadPolicy(policy, 'concurrency')).to.equal(policy);
      expect(threadPolicy(8, 'concurrency')).to.deep.equal(ThreadPolicy.ioBound(8));
    });

    it("refuses anything else under the option's name", async () => {
      for (const value of [0, 2.5, '4', null, { count: 2, usesWorkers: false }]) {
        await failsWith(() => threadPolicy(value, 'concurrency'), 'INVALID_OPTION', /^concurrency must be/);
      }
    });
  });

  describe('with the work to run', () => {
    const [lanes, workers] = [ThreadPolicy.ioBound(2), ThreadPolicy.fixed(2)];
    const check = (work, policy) => () => checkRunnable(work, policy, 'listener', 'concurrency');
    const module = new URL(import.meta.url);

    it('takes a function on lanes and a URL on workers', () => {
      expect(check(() => undefined, lanes)).not.to.throw();
      expect(check(module, workers)).not.to.throw();
    });

    it('says why a function cannot run on workers', async () => {
      const why = /^concurrency .* a function cannot be sent to another thread: make listener the URL/;
      await failsWith(check(Math.abs, workers), 'INVALID_OPTION', why);
    });

    it('says which policy a URL needs', async () => {
      await failsWith(check(module, lanes), 'INVALID_OPTION', 'set concurrency to ThreadPolicy.cpuCores()');
    });

    it('shows how to turn a path into a URL', async () => {
      for (const policy of [lanes, workers]) {
        await failsWith(
          check('./work.js', policy),
          'INVALID_OPTION',
          /^listener must be .*import\.meta\.url/,
        );
      }
    });
  });
});
