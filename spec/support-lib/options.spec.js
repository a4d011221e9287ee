import { expect } from 'chai';
import * as check from '../../lib/support/options.js';
import { failsWith } from '../support/waiting.js';

describe('option checks', () => {
  const rules = {
    integer: [check.integer(1, 5), [1, 5], [0, 6, 1.5, NaN, '2', null, undefined]],
    'unbounded integer': [check.integer(0), [0, 2 ** 53 - 1], [-1, 2 ** 53, Infinity, 1n]],
    milliseconds: [check.milliseconds(), [0, 0.5, 2 ** 31 - 1], [-1, 2 ** 31, Infinity, NaN, '1']],
    orInfinity: [check.orInfinity(check.integer(1)), [1, Infinity], [0, -Infinity]],
    oneOf: [check.oneOf('Earliest', 'Latest'), ['Latest'], ['latest', 0]],
    callback: [check.callback(), [Math.abs], [{}, 'f']],
    boolean: [check.boolean, [true, false], [0, 'true']],
    text: [check.text, [' '], ['', 1, Symbol('s')]],
    abortSignal: [check.abortSignal, [AbortSignal.abort()], [new AbortController(), null]],
    optional: [check.optional(check.boolean), [undefined, false], [null]],
    listOf: [check.listOf(check.text), [[], ['a']], ['a', { length: 0 }]],
  };
  for (const [name, [rule, valid, wrong]] of Object.entries(rules)) {
    it(`${name} returns what is valid, and refuses the rest by name`, async () => {
      for (const value of valid) expect(rule(value, 'size')).to.deep.equal(value);
      for (const value of wrong)
        await failsWith(() => rule(value, 'size'), 'INVALID_OPTION', /^size must be /);
    });
  }

  it('give the rule and the value', async () => {
    const text = 'size must be a whole number of 1 or more, not "2"';
    await failsWith(() => check.integer(1)('2', 'size'), 'INVALID_OPTION', text);
  });

  it('show a value briefly, and never what is inside an object', () => {
    const values = ['x'.repeat(100), Math.abs, ['secret'], Object.create(null), null, 1.5];
    const shown = [`"${'x'.repeat(60)}…"`, 'a function', 'an array', 'an object', 'null', '1.5'];
    expect(values.map(check.show)).to.deep.equal(shown);
  });

  it('never show a secret', async () => {
    const token = check.secret('short', (value) => value.length < 4);
    expect(token('abc', 'token')).to.equal('abc');
    await failsWith(() => token('hunter2', 'token'), 'INVALID_OPTION', /^token must be short$/);
  });

  it("name a list's wrong item, a hole too", async () => {
    const sparse = Object.assign(['a'], { 2: 'c' });
    await failsWith(() => check.listOf(check.text)(sparse, 'topics'), 'INVALID_OPTION', /^topics\[1\] must/);
  });

  describe('for an object', () => {
    const retry = check.fields({ maxAttempts: check.optional(check.integer(1), 10) });
    const shape = {
      receiverQueueSize: check.optional(check.integer(1), 1000),
      initialPosition: String,
      retry,
    };
    const subscribe = (options) => check.fields(shape, { start: 'initialPosition' })(options, 'subscribe()');
    const refuses = (options, text) => failsWith(() => subscribe(options), 'INVALID_OPTION', text);

    it('fill in defaults field by field', () => {
      expect(subscribe(undefined)).to.deep.include({ receiverQueueSize: 1000, retry: { maxAttempts: 10 } });
      expect(subscribe({ retry: { maxAttempts: 2 } }).retry).to.deep.equal({ maxAttempts: 2 });
    });

    it('name a nested field in full', async () => {
      await refuses({ retry: { maxAttempts: 0 } }, /^retry\.maxAttempts must/);
      await refuses({ retry: { attempts: 1 } }, 'did you mean retry.maxAttempts?');
    });

    it("suggest the nearest name, or ours for another client's", async () => {
      await refuses({ queueSize: 1 }, 'has no option "queueSize"; did you mean receiverQueueSize?');
      await refuses({ start: 1 }, 'did you mean initialPosition?');
    });

    it('list the options, and suggest none, when no name is close', async () => {
      const text = /^subscribe\(\) has no option "\w+"\. It takes receiverQueueSize, initialPosition, retry$/;
      for (const name of ['compression', 'retries_left', 're']) await refuses({ [name]: 1 }, text);
    });

    it('take a slip of the hand, or another case, for close', async () => {
      for (const name of ['rerty', 'RETRY', 'retr', 'retryPolicy'])
        await refuses({ [name]: 1 }, 'did you mean retry?');
      await refuses({ receiver_queue_size: 1 }, 'did you mean receiverQueueSize?');
    });

    it("refuse names from Object's prototype", async () => {
      for (const name of ['__proto__', 'constructor']) await refuses({ [name]: {} }, `no option "${name}"`);
    });

    it('refuse what is no object, without showing it', async () => {
      const text = /^subscribe\(\) takes an object, such as \{ receiverQueueSize, initialPosition, retry \}$/;
      for (const value of ['ws://user:hunter2@host', null, [], 1]) await refuses(value, text);
    });
  });
});
