import { expect } from 'chai';
import { parseJsonPayload } from '../../lib/support/payload.js';
import { failsWith } from '../support/waiting.js';

describe('a JSON payload', () => {
  it('parses with or without a byte-order mark', () => {
    for (const text of ['{"é":1}', '\ufeff{"é":1}']) {
      expect(parseJsonPayload(Buffer.from(text))).to.deep.equal({ é: 1 });
    }
  });

  it('is DECODE_FAILED otherwise', async () => {
    for (const text of ['', '{']) await failsWith(() => parseJsonPayload(Buffer.from(text)), 'DECODE_FAILED');
  });
});
