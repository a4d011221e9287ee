import { expect } from 'chai';
import sinon from 'sinon';
import { deferred, isThenable, within } from '../../lib/support/promises.js';

describe('within', () => {
  let clock;
  beforeEach(() => (clock = sinon.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] })));

  it('settles as the work does, and leaves no timer', async () => {
    const error = new Error('boom');
    const works = [Promise.resolve('done'), Promise.reject(error)];
    const [done, failed] = await Promise.allSettled(works.map((work) => within(100, work, expect.fail)));
    expect([done.value, failed.reason, clock.countTimers()]).to.deep.equal(['done', error, 0]);
  });

  it('settles as onTimeout does once the time has passed', async () => {
    const result = within(100, deferred().promise, () => clock.now);
    await clock.tickAsync(500);
    expect(await result).to.equal(100);
  });

  it('sets no timer for Infinity', async () => {
    const work = deferred();
    const result = within(Infinity, work.promise, expect.fail);
    expect(clock.countTimers()).to.equal(0);
    work.resolve('done');
    expect(await result).to.equal('done');
  });
});

describe('isThenable', () => {
  it('tells what await would wait for', () => {
    const values = [Promise.resolve(), { then() {} }, { then: 1 }, null, undefined, 0];
    expect(values.map(isThenable)).to.deep.equal([true, true, false, false, false, false]);
  });
});
