import { expect } from 'chai';
import fc from 'fast-check';
import { HeldDeliveries } from '../../../lib/protocols/jetstream/consume/held.js';
import { ackSubject, deliveryOf } from './operations.js';

const delivery = (sequence, fields) => deliveryOf({ reply: ackSubject(sequence, fields) });

describe('held JetStream deliveries', () => {
  it('tells a copy from a new delivery, in any order of arrivals and settlements', () => {
    const steps = fc.array(fc.tuple(fc.boolean(), fc.integer({ min: 1, max: 12 })), { size: 'medium' });
    fc.assert(
      fc.property(steps, (list) => {
        const held = new HeldDeliveries();
        const model = new Map();
        for (const [arrives, sequence] of list) {
          const original = model.get(sequence);
          if (arrives) {
            const arrival = delivery(sequence);
            expect(held.admit(arrival)).to.equal(original);
            model.set(sequence, original ?? arrival);
          } else if (model.delete(sequence)) {
            held.release([original]);
          }
        }
        expect(held.all()).to.have.ordered.members([...model.values()]);
      }),
      { seed: 4222 },
    );
  });

  it('voids a delivery whose sequence comes again with another message', () => {
    const held = new HeldDeliveries();
    const [lost, successor] = [delivery(5), delivery(5, { time: '1800000000000000000' })];
    held.admit(lost);
    expect(held.admit(successor)).to.equal(undefined);
    expect(lost.standing).to.equal('void');
    expect(held.all()).to.have.members([successor]);
  });
});
