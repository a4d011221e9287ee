import { expect } from 'chai';
import { numbers, openStage, pull, texts } from '../support/stage.js';

export function describeBatches(harness) {
  describe('a batch listener', () => {
    it('dead-letters the bad rows alone, and keeps each key in order', async () => {
      const stage = openStage(harness);
      const bad = ['17', '18', '203'];
      const deadLetter = { topic: harness.newTopic() };
      const stored = [];
      await stage.subscribe({
        concurrency: 3,
        deadLetter,
        retry: { maxAttempts: 2, minDelayMs: 1 },
        async batchListener(messages) {
          if (texts(messages).some((row) => bad.includes(row))) throw new Error('a bad row');
          stored.push(...texts(messages));
        },
      });
      await stage.publish(300, { key: (row) => `key-${row % 7}` });
      await stage.backlogReaches(0);

      const good = numbers(300).filter((row) => !bad.includes(row));
      const byKey = (rows) => rows.toSorted((a, b) => (a % 7) - (b % 7));
      expect(byKey(stored)).to.deep.equal(byKey(good));
      expect(texts(await pull(await stage.subscribe({ topic: deadLetter.topic }), 3))).to.have.members(bad);
    });
  });
}
