import { expect } from 'chai';
import sinon from 'sinon';
import { Batcher } from '../../../../../lib/protocols/pulsar/binary/publish/batcher.js';
import { Journal } from '../../../../../lib/protocols/pulsar/binary/publish/journal.js';
import { BinaryProducerSession } from '../../../../../lib/protocols/pulsar/binary/publish/session.js';
import { parseAnyTopic } from '../../../../../lib/protocols/pulsar/names.js';
import { outgoing, textsOf } from './outgoing.js';

describe("a Pulsar producer, given the broker's answers,", () => {
  /** Has written a batch of `a` and `b` with the ids 0 and 1, and then `c` with 2. */
  function afterWriting(topic = 'orders') {
    const outcomes = {};
    const messages = ['a', 'b', 'c'].map((text) =>
      outgoing(text, {
        key: text === 'c' ? 'other' : 'one',
        stored() {
          [this.isPending, outcomes[text]] = [false, 'stored'];
        },
        refused({ code }) {
          [this.isPending, outcomes[text]] = [false, code];
        },
      }),
    );
    const [link, journal] = [{ fail: sinon.spy() }, new Journal()];
    const state = { topic: parseAnyTopic(topic), batcher: new Batcher({}), journal, lastSequenceId: -1 };
    const session = new BinaryProducerSession(link, {}, state, { maxBatchBytes: 1000, write: () => 1 });
    session.send(messages);
    return {
      link,
      outcomes,
      receipt: (sequenceId, entryId) =>
        session.notice({
          name: 'sendReceipt',
          body: { sequenceId, messageId: { ledgerId: entryId, entryId } },
        }),
      refusal: (sequenceId, error, message) =>
        session.notice({ name: 'sendError', body: { sequenceId, error, message } }),
      repeatedAfter(lastSequenceId) {
        journal.rewind(lastSequenceId);
        return journal.sort(messages.filter(({ isPending }) => isPending)).repeated.map(textsOf);
      },
    };
  }

  it('fails only the entry that a refusal names, though it overtakes a receipt', () => {
    for (const answer of [['NotAllowedError'], ['MetadataError', 'Messages must be encrypted']]) {
      const { link, outcomes, receipt, refusal } = afterWriting();
      refusal(2, ...answer);
      receipt(0, 5);
      expect(outcomes).to.deep.equal({ a: 'stored', b: 'stored', c: 'INVALID_STATE' });
      expect(link.fail.called).to.equal(false);
    }
  });

  it('attaches again and repeats all that is pending, in order, after any other refusal', () => {
    for (const error of ['PersistenceError', 'ChecksumError']) {
      const { link, outcomes, refusal, repeatedAfter } = afterWriting();
      refusal(1, error);
      expect(link.fail.firstCall.firstArg.message).to.include(error);
      expect(repeatedAfter(-1)).to.deep.equal([['a', 'b'], ['c']]);
      expect(outcomes).to.deep.equal({});
    }
  });

  it('fails an entry that arrived damaged, if deduplication would now take it for a repeat', () => {
    const { outcomes, refusal, repeatedAfter } = afterWriting();
    refusal(1, 'ChecksumError');
    expect(repeatedAfter(2)).to.deep.equal([['c']]);
    expect(outcomes).to.deep.equal({ a: 'PROTOCOL_ERROR', b: 'PROTOCOL_ERROR' });
  });

  it('takes a receipt with no position for a duplicate, or on a non-persistent topic for a loss', () => {
    for (const [topic, c] of [
      ['orders', 'stored'],
      ['non-persistent://a/b/orders', 'LIMIT_EXCEEDED'],
    ]) {
      const { outcomes, receipt } = afterWriting(topic);
      receipt(2, -1);
      receipt(99, 1);
      expect(outcomes).to.deep.equal({ c });
    }
  });
});
