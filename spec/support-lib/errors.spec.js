import { expect } from 'chai';
import {
  describeError,
  permanent,
  isPermanent,
  MillraceError,
  toMillraceError,
} from '../../lib/support/errors.js';

describe('MillraceError', () => {
  it('has a cause only when given one', () => {
    const error = new MillraceError('TIMEOUT', 'late', { cause: undefined });
    expect(error).to.be.an('error').and.include({ name: 'MillraceError', code: 'TIMEOUT', message: 'late' });
    expect(error).not.to.have.property('cause');
  });

  it('wraps a foreign error once, with context', () => {
    const cause = new Error('refused');
    const error = toMillraceError(cause, 'CONNECTION_FAILED', 'Cannot dial');
    expect(error).to.include({ code: 'CONNECTION_FAILED', message: 'Cannot dial: refused', cause });
    expect(toMillraceError(error, 'CLOSED', 'Again')).to.equal(error);
  });

  it('is permanent by its code, or when marked', () => {
    const errors = ['INVALID_OPTION', 'UNSUPPORTED', 'AUTH_FAILED'].map(
      (code) => new MillraceError(code, ''),
    );
    expect(errors.map(isPermanent)).to.deep.equal([true, true, false]);
    expect(isPermanent(permanent(errors[2]))).to.equal(true);
  });

  it('can describe anything that is thrown', () => {
    const thrown = [new Error('boom'), 'text', undefined, Symbol('s'), Object.create(null)];
    const texts = ['boom', 'text', 'undefined', 'Symbol(s)', 'a value that cannot be shown'];
    expect(thrown.map(describeError)).to.deep.equal(texts);
  });
});
