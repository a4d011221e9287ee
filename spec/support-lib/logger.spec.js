import { expect } from 'chai';
import sinon from 'sinon';
import { logger } from '../../lib/support/logger.js';
import { failsWith } from '../support/waiting.js';

/** What `act` writes to the console, as `[level, ...arguments]`. */
function consoleLines(act) {
  const lines = [];
  for (const level of ['debug', 'warn', 'error']) {
    sinon.replace(console, level, (...line) => lines.push([level, ...line]));
  }
  try {
    act();
  } finally {
    sinon.restore();
  }
  return lines;
}

describe('the logger option', () => {
  it('defaults to the console, for warnings and errors only', () => {
    const log = logger(undefined, 'logger');
    const lines = consoleLines(() => [log.debug('a'), log.warn('b'), log.error('c', 1)]);
    expect(lines).to.deep.equal([
      ['warn', 'millrace: b'],
      ['error', 'millrace: c', 1],
    ]);
  });

  it('calls methods on their object, and sends a missing level to the console', () => {
    const given = { debug: sinon.spy() };
    const log = logger(given, 'logger');
    expect(consoleLines(() => [log.debug('a', 1), log.warn('b')])).to.deep.equal([['warn', 'millrace: b']]);
    sinon.assert.calledOn(given.debug, given);
    sinon.assert.calledOnceWithExactly(given.debug, 'millrace: a', 1);
  });

  it('sends the line to the console when the logger throws', () => {
    const error = new Error('disk full');
    const log = logger({ warn: sinon.stub().throws(error) }, 'logger');
    expect(consoleLines(() => log.warn('a', 1))).to.deep.equal([['error', 'millrace: a', 1, error]]);
  });

  it('returns a logger that it has checked before unchanged', () => {
    const checked = logger(console, 'logger');
    expect(logger(checked, 'logger')).to.equal(checked);
  });

  it('refuses what is no logger', async () => {
    for (const value of [null, 'debug', {}, console.log, { warn() {}, error: true }]) {
      await failsWith(() => logger(value, 'logger'), 'INVALID_OPTION', /^logger must be/);
    }
  });
});
