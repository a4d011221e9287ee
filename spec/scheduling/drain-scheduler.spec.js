import { expect } from 'chai';
import fc from 'fast-check';
import { DrainScheduler } from '../../lib/scheduling/drain-scheduler.js';
import { SerialExecutor } from '../../lib/scheduling/serial-executor.js';
import { nextTurn, range, until } from '../support/waiting.js';

/** A scheduler on an executor that the spec steps by hand. `duringDrain` runs once, inside the next drain. */
function stepped() {
  const rig = { tasks: [], drains: 0, refusing: false, duringDrain: undefined };
  const executor = {
    execute(task) {
      if (rig.refusing) throw new Error('refused');
      rig.tasks.push(task);
    },
  };
  const scheduler = new DrainScheduler(executor, () => {
    const { duringDrain } = rig;
    rig.duringDrain = undefined;
    rig.drains++;
    duringDrain?.();
  });
  return Object.assign(rig, {
    trigger: () => scheduler.trigger(),
    step: () => rig.tasks.shift()(),
    runAll() {
      for (let steps = 0; rig.tasks.length > 0; steps++) {
        expect(steps, 'tasks without end').to.be.below(100);
        rig.step();
      }
    },
  });
}

function fail() {
  throw new Error('drain failed');
}

describe('DrainScheduler', () => {
  it('drains an arrival that is queued behind the running drain', () => {
    const rig = stepped();
    const order = [];
    rig.duringDrain = () => {
      rig.tasks.push(() => order.push('arrival'));
      rig.trigger();
      rig.duringDrain = () => order.push('drain');
    };
    rig.trigger();
    rig.runAll();
    expect(order).to.deep.equal(['arrival', 'drain']);
  });

  it('turns a burst into one task and one follow-up', () => {
    const rig = stepped();
    range(1000).forEach(rig.trigger);
    expect([rig.tasks.length, rig.drains]).to.deep.equal([1, 0]);
    rig.runAll();
    expect(rig.drains).to.equal(2);
  });

  it('returns to idle, and submits the same task for the next notification', () => {
    const rig = stepped();
    rig.trigger();
    const [task] = rig.tasks;
    rig.step();
    expect(rig.tasks).to.deep.equal([]);
    rig.trigger();
    expect(rig.tasks).to.deep.equal([task]);
  });

  it('answers a trigger during a drain with one more, submitted when the drain ends', () => {
    const rig = stepped();
    rig.duringDrain = () => {
      rig.trigger();
      rig.trigger();
      expect(rig.tasks).to.deep.equal([]);
    };
    rig.trigger();
    rig.step();
    expect([rig.tasks.length, rig.drains]).to.deep.equal([1, 1]);
    rig.runAll();
    expect(rig.drains).to.equal(2);
  });

  it('returns to idle after a drain that throws', () => {
    const rig = stepped();
    rig.duringDrain = fail;
    rig.trigger();
    expect(rig.step).to.throw('drain failed');
    expect(rig.tasks).to.deep.equal([]);
    rig.trigger();
    rig.runAll();
    expect(rig.drains).to.equal(2);
  });

  it('keeps a pending trigger through a drain that throws', () => {
    const rig = stepped();
    rig.duringDrain = () => {
      rig.trigger();
      fail();
    };
    rig.trigger();
    expect(rig.step).to.throw('drain failed');
    rig.runAll();
    expect(rig.drains).to.equal(2);
  });

  it('throws when the first task is refused, and tries again on the next notification', () => {
    const rig = stepped();
    rig.refusing = true;
    expect(rig.trigger).to.throw('refused');
    rig.refusing = false;
    rig.trigger();
    rig.runAll();
    expect(rig.drains).to.equal(1);
  });

  it('throws when the follow-up is refused, and tries again on the next notification', () => {
    const rig = stepped();
    rig.trigger();
    rig.trigger();
    rig.refusing = true;
    expect(rig.step).to.throw('refused');
    rig.refusing = false;
    rig.trigger();
    rig.runAll();
    expect(rig.drains).to.equal(2);
  });

  for (const seed of [1, 2, 3, 4, 5]) {
    it(`strands none of four interleaved producers' 5,000 arrivals each (seed ${seed})`, async () => {
      const errors = [];
      const executor = new SerialExecutor((error) => errors.push(error));
      const inbox = [];
      const drained = range(4).map(() => []);
      let drains = 0;
      const scheduler = new DrainScheduler(executor, () => {
        drains++;
        for (const [producer, index] of inbox.splice(0)) drained[producer].push(index);
      });
      const dice = fc.sample(fc.noBias(fc.nat(99)), { seed, numRuns: 20_000 });
      const bursts = 4 + dice.filter((roll) => roll < 30).length;
      const produce = async (producer) => {
        for (const index of range(5000)) {
          // The arrival is itself a task, so it can sit behind a drain that is already queued.
          executor.execute(() => inbox.push([producer, index]));
          scheduler.trigger();
          const roll = dice.pop();
          if (roll < 1) await nextTurn();
          else if (roll < 30) await undefined;
        }
      };
      await Promise.all(range(4).map(produce));
      await until(() => drained.flat().length === 20_000, { timeoutMs: 5000 });
      for (const indexes of drained) expect(indexes.join()).to.equal(range(5000).join());
      expect(drains).to.be.at.most(2 * bursts);
      expect(errors).to.deep.equal([]);
    });
  }

  it('follows its table under any sequence of triggers, drains, throws and refusals', () => {
    const command = fc.record({
      kind: fc.constantFrom('trigger', 'drain'),
      refusing: fc.constantFrom(false, false, false, true),
      triggersInside: fc.nat(2),
      throws: fc.boolean(),
    });
    const property = fc.property(fc.array(command, { maxLength: 60, size: 'max' }), (commands) => {
      const rig = stepped();
      const model = { state: 'idle', drains: 0 };
      const modelTrigger = () => {
        if (model.state !== 'idle') model.state = 'triggered-again';
        else if (rig.refusing) return 'refused';
        else model.state = 'scheduled';
      };
      for (const { kind, refusing, triggersInside, throws } of commands) {
        rig.refusing = refusing;
        let action = rig.trigger;
        let expectedError;
        if (kind === 'trigger' || model.state === 'idle') {
          expectedError = modelTrigger();
        } else {
          action = rig.step;
          rig.duringDrain = () => {
            range(triggersInside).forEach(rig.trigger);
            if (throws) fail();
          };
          const followUp = triggersInside > 0 || model.state === 'triggered-again';
          model.state = 'idle';
          model.drains++;
          expectedError = (followUp && modelTrigger()) || (throws && 'drain failed');
        }
        if (expectedError) expect(action).to.throw(expectedError);
        else action();
        expect([rig.tasks.length, rig.drains]).to.deep.equal([model.state === 'idle' ? 0 : 1, model.drains]);
      }
    });
    fc.assert(property, { seed: 1, numRuns: 200 });
  });
});
