import { expect } from 'chai';
import { brokerName, isWellFormed, MAX_NAME_BYTES } from '../../lib/support/limits.js';
import { failsWith } from '../support/waiting.js';

describe('limits', () => {
  it('pass any printable name unchanged', () => {
    for (const name of ['a b/c+%,..', 'заказы', '📦', 'x'.repeat(MAX_NAME_BYTES)]) {
      expect(brokerName(name, 'topic')).to.equal(name);
    }
  });

  it('refuse a name that is empty, or has a control character or half a character', async () => {
    for (const name of ['', 'a\r\nb', 'a\n', '\0', '\u0085', 'a\ud83d', 7, undefined]) {
      await failsWith(() => brokerName(name, 'topic'), 'INVALID_OPTION', /^topic must be/);
    }
  });

  it("count a name's length in bytes", async () => {
    await failsWith(
      () => brokerName('é'.repeat(513), 'topic'),
      'LIMIT_EXCEEDED',
      'topic is 1026, over the limit',
    );
    await failsWith(() => brokerName('x'.repeat(1e7), 'topic'), 'LIMIT_EXCEEDED', 'limit of 1024');
  });

  it('tell text that UTF-8 can carry', () => {
    expect(['', '📦', '\ud83d', '\udce6\ud83d'].map(isWellFormed)).to.deep.equal([true, true, false, false]);
  });
});
