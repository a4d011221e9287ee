import { expect } from 'chai';
import sinon from 'sinon';
import { backoffDelay, jitteredDelay, resolveBackoff } from '../../lib/support/backoff.js';
import { failsWith } from '../support/waiting.js';

describe('backoff', () => {
  const bounds = { minDelayMs: 100, maxDelayMs: 1000 };

  it('doubles up to its bound', () => {
    const delays = [1, 2, 3, 4, 5, 1e9].map((failures) => backoffDelay(bounds, failures));
    expect(delays).to.deep.equal([100, 200, 400, 800, 1000, 1000]);
  });

  it('stays a number when a zero delay is doubled without end', () => {
    expect(backoffDelay({ minDelayMs: 0, maxDelayMs: 10 }, 1e9)).to.equal(0);
  });

  it('is cut by up to a half with jitter, but not below its minimum', () => {
    const random = sinon.stub(Math, 'random');
    const delayAt = (roll, failures) => (random.returns(roll), jitteredDelay(bounds, failures));
    expect([delayAt(0, 4), delayAt(0.5, 4), delayAt(1, 4), delayAt(1, 1)]).to.deep.equal([
      800, 600, 400, 100,
    ]);
  });

  it('lets a default give way to the bound that was given', () => {
    const resolve = (given) => Object.values(resolveBackoff(given, bounds, 'retry'));
    expect(resolve({})).to.deep.equal([100, 1000]);
    expect(resolve({ maxDelayMs: 5 })).to.deep.equal([5, 5]);
    expect(resolve({ minDelayMs: 5000 })).to.deep.equal([5000, 5000]);
  });

  it('refuses bounds that cross', async () => {
    const crossed = () => resolveBackoff({ minDelayMs: 2, maxDelayMs: 1 }, bounds, 'retry');
    await failsWith(crossed, 'INVALID_OPTION', 'retry.minDelayMs');
  });
});
