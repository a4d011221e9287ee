import { expect } from 'chai';
import { numbers, openStage, pull, texts } from '../support/stage.js';
import { failsWith } from '../support/waiting.js';

const AWKWARD_TEXTS = [
  'two words',
  ' padded ',
  'line\r\nPUB x 0\r\n',
  'a+b',
  'a/b',
  '100%',
  '%2F',
  '..',
  '../..',
  'a,b',
  'a?b=c#d',
  'a:b',
  '__proto__',
  'Жанна 注文 🙂',
  '',
];

/** Resolves with undefined if the attempt was refused by name. */
const unlessRefused = (attempt, name) =>
  attempt.catch((error) => {
    expect([error.code, error.message], error.stack).to.satisfy(
      ([code, message]) => code === 'INVALID_OPTION' && message.toLowerCase().includes(name),
    );
  });

export function describePublishing(harness) {
  describe('publishing', () => {
    let stage;
    beforeEach(() => (stage = openStage(harness)));

    it('keeps call order past maxPendingMessages, and gives each message its own id', async () => {
      const consumer = await stage.subscribe();
      const producer = await stage.client.createProducer({ topic: stage.topic, maxPendingMessages: 7 });
      const ids = await Promise.all(numbers(200).map((text) => producer.send(text)));
      expect(new Set(ids).size).to.equal(200);
      expect(texts(await pull(consumer, 200))).to.deep.equal(numbers(200));
    });

    it('fails an oversize message alone', async () => {
      const consumer = await stage.subscribe();
      const producer = await stage.producer();
      const sends = [producer.send('a'), producer.send(Buffer.alloc(20 * 1024 * 1024)), producer.send('b')];
      await failsWith(sends[1], 'LIMIT_EXCEEDED');
      await Promise.all([sends[0], sends[2]]);
      expect(texts(await pull(consumer, 2))).to.deep.equal(['a', 'b']);
    });

    it('sends again, in order, what a lost link left unanswered', async () => {
      const consumer = await stage.subscribe();
      const { proxy, client } = await stage.throughProxy();
      const producer = await client.createProducer({ topic: stage.topic });
      proxy.swallow('up');
      const sends = numbers(50).map((text) => producer.send(text));
      proxy.cut();
      await Promise.all(sends);
      expect(texts(await pull(consumer, 50))).to.deep.equal(numbers(50));
    });

    it('carries any key and property unchanged, or refuses it by name', async () => {
      const consumer = await stage.subscribe();
      const producer = await stage.producer();
      const cases = AWKWARD_TEXTS.flatMap((text) => [
        ['key', { key: text, properties: {} }],
        ['properties', { key: undefined, properties: { name: text } }],
        ['properties', { key: undefined, properties: { [text]: 'value' } }],
      ]);
      let carried = 0;
      for (const [field, options] of cases) {
        const id = await unlessRefused(producer.send('x', options), field);
        if (id === undefined) continue;
        const [message] = await pull(consumer, 1);
        expect([message.id, message.key]).to.deep.equal([id, options.key]);
        expect(Object.entries(message.properties)).to.deep.equal(Object.entries(options.properties));
        carried++;
      }
      expect(carried).to.be.above(cases.length / 2);
    });

    it('uses any topic and subscription name unchanged, or refuses it by name', async () => {
      for (const text of AWKWARD_TEXTS) {
        const topic = `${harness.newTopic()}${text}`;
        const consumer = await unlessRefused(stage.subscribe({ topic }), 'topic');
        if (!consumer) continue;
        const [id] = await stage.publish(['x'], { topic });
        const [message] = await pull(consumer, 1);
        expect([message.id, message.topic.slice(-topic.length)]).to.deep.equal([id, topic]);
      }
      const named = await Promise.all(
        AWKWARD_TEXTS.map((subscription) => unlessRefused(stage.subscribe({ subscription }), 'subscription')),
      );
      await stage.publish(['for each']);
      for (const [index, consumer] of named.entries()) {
        if (!consumer) continue;
        expect(texts(await pull(consumer, 1))).to.deep.equal(['for each']);
        expect(await stage.backlog(AWKWARD_TEXTS[index]), AWKWARD_TEXTS[index]).to.equal(1);
      }
    });
  });
}
