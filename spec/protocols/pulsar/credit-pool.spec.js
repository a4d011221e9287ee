import { expect } from 'chai';
import fc from 'fast-check';
import { CreditPool } from '../../../lib/protocols/pulsar/websocket/credit-pool.js';
import { range } from '../../support/waiting.js';

function poolOf(sockets, messages, bytes) {
  const pool = new CreditPool({ messages, bytes });
  const holders = range(sockets).map(() => ({
    permits: 0,
    permit(count) {
      expect(Number.isInteger(count) && count > 0, `a permit for ${count}`).to.equal(true);
      this.permits += count;
    },
  }));
  pool.serve(holders);
  const use = (holder, size) => {
    holder.permits--;
    pool.spend(holder, size);
  };
  return { pool, holders, use, permits: () => holders.map((holder) => holder.permits) };
}

describe('Pulsar credit', () => {
  it('starts with one permit, and opens up once a size is known', () => {
    const { pool, holders, use, permits } = poolOf(1, 1000, 64e6);
    pool.grant(1000, 64e6);
    expect(permits()).to.deep.equal([1]);
    use(holders[0], 100);
    expect(permits()).to.deep.equal([999]);
  });

  it('asks for no more large messages than the bytes allow', () => {
    const { pool, holders, use } = poolOf(1, 1000, 16e6);
    pool.grant(1000, 16e6);
    let delivered = 0;
    for (; holders[0].permits > 0; delivered++) use(holders[0], 1e6);
    expect(delivered).to.equal(16);
  });

  it('lets a message through that is larger than the whole window', () => {
    const { pool, holders, use, permits } = poolOf(1, 10, 1000);
    pool.grant(10, 1000);
    use(holders[0], 5000);
    expect(permits()).to.deep.equal([0]);
    pool.grant(1, 5000);
    expect(permits()).to.deep.equal([1]);
  });

  it('stays far below what 32 bits can count', () => {
    const { pool, holders, use, permits } = poolOf(1, 2 ** 40, Infinity);
    pool.grant(2 ** 40, 2 ** 50);
    use(holders[0], 0);
    expect(permits()[0]).to.be.within(1000, 2 ** 30);
  });

  it('lets busy topics take turns at scarce credit', () => {
    const { pool, holders, use } = poolOf(3, 30, 1e6);
    const served = range(9).map(() => {
      pool.grant(1, 1000);
      const holder = holders.find(({ permits }) => permits > 0);
      use(holder, 1);
      return holders.indexOf(holder);
    });
    expect(served).to.deep.equal([0, 1, 2, 0, 1, 2, 0, 1, 2]);
  });

  it('never overdraws, caps an idle topic at its share, and leaves no socket dry while there is credit', () => {
    const step = fc.record({ socket: fc.nat(), size: fc.nat(3000), refills: fc.boolean() });
    const steps = fc.array(step, { maxLength: 200, size: 'max' });
    fc.assert(
      fc.property(fc.integer({ min: 1, max: 4 }), fc.nat(40), steps, (sockets, spare, script) => {
        const window = { messages: sockets + spare, bytes: 8000 };
        const { pool, holders, use, permits } = poolOf(sockets, window.messages, window.bytes);
        let balance = { messages: 0, bytes: 0 };
        for (const { socket, size, refills } of script) {
          if (refills) {
            pool.grant(window.messages - balance.messages, window.bytes - balance.bytes);
            balance = window;
          } else if (holders[socket % sockets].permits > 0) {
            use(holders[socket % sockets], size);
            balance = { messages: balance.messages - 1, bytes: balance.bytes - size };
          }
          const out = permits().reduce((sum, count) => sum + count);
          expect(out).to.be.at.most(balance.messages);
          expect(Math.max(...permits())).to.be.at.most(window.messages / sockets);
          if (out < balance.messages && balance.bytes > 0) expect(permits()).not.to.include(0);
        }
      }),
      { seed: 1, numRuns: 60 },
    );
  });
});
