import { expect } from 'chai';
import { ByteBudget, USUAL_LOAN_BYTES } from '../../../lib/protocols/jetstream/nats/budget.js';
import { range } from '../../support/waiting.js';

const MAX_PENDING = 64 * 1024 * 1024;

describe("a NATS connection's byte budget", () => {
  it('has a slice for each of 2,000 idle users and loans for busy ones, all under max_pending', () => {
    const budget = new ByteBudget();
    const users = range(2000).map(() => () => undefined);
    const slices = users.map((user) => (budget.join(user), budget.reserve(budget.slice).bytes));
    const loans = users.flatMap((user) => budget.borrow(USUAL_LOAN_BYTES, user)?.bytes ?? []);
    expect(Math.min(...slices)).to.be.at.least(4096);
    expect(loans).to.have.length(3);
    expect([...slices, ...loans].reduce((sum, bytes) => sum + bytes)).to.be.below(MAX_PENDING);
  });

  it('lends in turn, past users that have left or no longer want their turn', () => {
    const budget = new ByteBudget();
    const served = [];
    const borrower = (name) => {
      const user = () => {
        const loan = budget.borrow(MAX_PENDING, user);
        if (loan) served.push({ name, loan });
      };
      return user;
    };
    const [first, gone, last] = ['first', 'gone', 'last'].map(borrower);
    first();
    gone();
    budget.borrow(1, () => undefined);
    last();
    first();
    budget.leave(gone);
    for (const at of range(2)) {
      served[at].loan.release();
      served[at].loan.release();
      expect(served).to.have.length(at + 2);
    }
    expect(served.map(({ name }) => name)).to.deep.equal(['first', 'last', 'first']);
  });
});
