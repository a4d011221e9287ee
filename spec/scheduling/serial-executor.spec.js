import { expect } from 'chai';
import sinon from 'sinon';
import { SerialExecutor } from '../../lib/scheduling/serial-executor.js';
import { failsWith, nextTurn, range, until } from '../support/waiting.js';

describe('SerialExecutor', () => {
  let errors, executor, ran;
  const submit = (name) => executor.execute(() => ran.push(name));

  beforeEach(() => {
    errors = [];
    ran = [];
    executor = new SerialExecutor((error) => errors.push(error));
  });

  it('runs tasks in order, and never inside the call that submits them', async () => {
    range(100).forEach(submit);
    expect(ran).to.deep.equal([]);
    await until(() => ran.length === 100);
    expect(ran).to.deep.equal(range(100));
  });

  it('puts a task that a task submits at the tail', async () => {
    executor.execute(() => {
      submit('inner');
      ran.push('outer');
    });
    submit('second');
    await until(() => ran.length === 3);
    expect(ran).to.deep.equal(['outer', 'second', 'inner']);
  });

  it('starts a task without waiting for the event loop, each time it has run empty', async () => {
    for (const name of ['first', 'second']) {
      submit(name);
      await undefined;
      expect(ran.at(-1)).to.equal(name);
      await nextTurn();
    }
  });

  it('reports a task that throws, and runs the next', async () => {
    const error = new Error('boom');
    executor.execute(sinon.stub().throws(error));
    submit('next');
    await until(() => ran.length === 1);
    expect(errors).to.deep.equal([error]);
  });

  it('refuses tasks after shutdown, and still runs those it accepted', async () => {
    submit('before');
    executor.shutdown();
    await failsWith(() => submit('after'), 'CLOSED');
    await until(() => ran.length > 0);
    expect(ran).to.deep.equal(['before']);
  });

  const chains = {
    'tasks that submit tasks': (task) => executor.execute(task),
    'tasks and promises in turn': (task) => void Promise.resolve().then(() => executor.execute(task)),
  };
  for (const [name, resubmit] of Object.entries(chains)) {
    it(`lets timers fire during a chain of ${name}`, async () => {
      let fired = false;
      setTimeout(() => (fired = true), 10);
      const giveUpAt = Date.now() + 5000;
      const firedDuringChain = await new Promise((resolve) => {
        const task = () => (fired || Date.now() > giveUpAt ? resolve(fired) : resubmit(task));
        executor.execute(task);
      });
      expect(firedDuringChain).to.equal(true);
    });
  }

  it('keeps running, across a yield, while every timer is faked', async () => {
    sinon.useFakeTimers();
    await new Promise((resolve) => {
      executor.execute(() => {
        while (executor.slice.allowsStep());
      });
      submit('after the yield');
      executor.execute(resolve);
    });
    expect(ran).to.deep.equal(['after the yield']);
  });
});
