// What `client.redrive` promises on every broker.
import { expect } from 'chai';
import sinon from 'sinon';
import { MillraceError } from '../../lib/index.js';
import { Producer } from '../../lib/producer/producer.js';
import { redriveMark } from '../../lib/seam/redrive-mark.js';
import { numbers, openStage, pull, texts } from '../support/stage.js';
import { failsWith, nextTurn, range } from '../support/waiting.js';

/** The defaults, where a harness asks for missing topics to be made. */
const CREATING_NOTHING = { jetstream: { createStream: false }, kafka: { createTopics: false } };

/** A stage whose topic has the subscription 'work', and a dead-letter topic beside it. */
export async function openYard(stage, harness) {
  const dlq = harness?.newTopic() ?? 'orders-DLQ';
  const deadLetter = { topic: dlq };
  await (await stage.subscribe({ deadLetter })).close();
  return {
    ...stage,
    dlq,
    redrive: (options) => stage.client.redrive({ topic: dlq, ...options }),
    /** Writes dead letters as a consumer would. */
    async fill(values, propertiesOf = () => ({ REAL_TOPIC: stage.topic })) {
      const producer = await stage.producer(dlq);
      // A key each, so that Pulsar stores none in a batch.
      await Promise.all(
        values.map((value) => producer.send(value, { key: value, properties: propertiesOf(value) })),
      );
    },
    /** Dead-letters the next `count` messages of the topic. */
    async kill(count) {
      const consumer = await stage.subscribe({ deadLetter });
      for (const message of await pull(consumer, count)) message.deadLetter('no such account');
      await consumer.close();
    },
    /** Takes all that the topic holds for 'work'. */
    async arrived(topic = stage.topic, subscription = 'work') {
      const messages = [];
      const consumer = await stage.subscribe({
        topic,
        subscription,
        stopAtEnd: true,
        listener: (each) => void messages.push(each),
      });
      await consumer.closed;
      return messages;
    },
  };
}

export function describeRedrive(harness) {
  describe(`redrive on ${harness.name}`, () => {
    before(function () {
      this.timeout(20 * 60_000);
      return harness.start();
    });
    after(() => harness.stop());

    const open = () => openYard(openStage(harness), harness);

    it("sends a dead letter back once, as it was first sent, with none of the dead letter's properties", async () => {
      const yard = await open();
      const sent = { key: 'é 1', eventTime: 5, properties: { own: 'kept' } };
      await (await yard.producer()).send(Buffer.of(0xff, 0, 0x80), sent);
      await yard.kill(1);
      expect(await yard.redrive()).to.deep.equal({ moved: 1, skipped: 0 });
      expect(await yard.redrive()).to.deep.equal({ moved: 0, skipped: 0 });
      const [message, ...more] = await yard.arrived();
      const properties = { ...sent.properties, REDRIVEN_FOR: redriveMark(message.topic, 'work') };
      expect(message).to.deep.include({ ...sent, properties, data: Buffer.of(0xff, 0, 0x80) });
      expect(more).to.be.empty;
    });

    it('refuses a mistyped topic, and does not create it', async () => {
      const client = openStage(harness).connect({
        protocol: harness.protocol(CREATING_NOTHING[harness.kind]),
      });
      // On NATS, a subject that no stream holds.
      const topic = `typo-${harness.newTopic()}`;
      for (const dryRun of [true, false, true])
        await failsWith(client.redrive({ topic, dryRun }), 'TOPIC_NOT_FOUND', topic);
    });

    it('moves nothing while no message has been dead-lettered yet', async () => {
      const yard = await open();
      for (const dryRun of [true, false])
        expect(await yard.redrive({ dryRun })).to.deep.equal({ moved: 0, skipped: 0 });
    });

    for (const allSubscriptions of [false, true]) {
      it(`reaches ${allSubscriptions ? 'every subscription if told to' : 'only the subscription that gave it up'}`, async () => {
        const yard = await open();
        await (await yard.subscribe({ subscription: 'audit' })).close();
        await yard.publish(['a']);
        await yard.kill(1);
        expect(await yard.redrive({ allSubscriptions })).to.deep.equal({ moved: 1, skipped: 0 });
        expect(texts(await yard.arrived())).to.deep.equal(['a']);
        expect(texts(await yard.arrived(yard.topic, 'audit'))).to.deep.equal(
          allSubscriptions ? ['a', 'a'] : ['a'],
        );
        await yard.backlogReaches(0, 'audit');
      });
    }

    it('moves no later letter of a key whose copy is refused', async () => {
      const yard = await open();
      const producer = await yard.producer(yard.dlq);
      for (const value of ['first', 'second'])
        await producer.send(value, { key: 'k', properties: { REAL_TOPIC: yard.topic } });
      const sendCopy = sinon.stub(Producer.prototype, 'sendCopy').callThrough();
      sendCopy.onFirstCall().callsFake(async () => {
        await nextTurn();
        throw new MillraceError('LIMIT_EXCEEDED', 'The topic is full');
      });
      await failsWith(yard.redrive(), 'LIMIT_EXCEEDED');
      expect(await yard.redrive()).to.deep.equal({ moved: 2, skipped: 0 });
      expect(texts(await yard.arrived())).to.deep.equal(['first', 'second']);
    });

    if (harness.kind === 'pulsar') {
      it('is passed over by another subscription that spells the topic in full', async () => {
        const yard = await open();
        const inFull = `persistent://public/default/${yard.topic}`;
        await (await yard.subscribe({ subscription: 'audit' })).close();
        await yard.publish(['a']);
        await yard.kill(1);
        await yard.redrive();
        expect(texts(await yard.arrived(inFull, 'audit'))).to.deep.equal(['a']);
      });
    }

    it('leaves a letter whose subscription is gone, warns, and creates no subscription', async () => {
      const yard = await open();
      await yard.fill(['orphan', 'a'], (value) => ({
        REAL_TOPIC: yard.topic,
        REAL_SUBSCRIPTION: value === 'a' ? 'work' : 'retired',
      }));
      for (const dryRun of [true, false])
        expect(await yard.redrive({ dryRun })).to.deep.equal({ moved: 1, skipped: 1 });
      expect(yard.logger.lines.map(({ message }) => message).join()).to.match(
        /"retired" .* no longer exists/,
      );
      expect(await yard.redrive()).to.deep.equal({ moved: 0, skipped: 1 });
      expect(await yard.redrive({ allSubscriptions: true })).to.deep.equal({ moved: 1, skipped: 0 });
      expect(texts(await yard.arrived())).to.deep.equal(['a', 'orphan']);
    });

    it('keeps the order over a dry run, a filter that skips thousands, a limit and the rest', async () => {
      const yard = await open();
      const all = numbers(3000);
      const isRare = (text) => text % 1000 === 700;
      const filter = (message) => isRare(message.text());
      await yard.fill(all);
      expect(await yard.redrive({ filter, dryRun: true })).to.deep.equal({ moved: 3, skipped: 2997 });
      expect(await yard.redrive({ filter })).to.deep.equal({ moved: 3, skipped: 2997 });
      expect(await yard.redrive({ dryRun: true })).to.deep.equal({ moved: 2997, skipped: 0 });
      expect(await yard.redrive({ limit: 10 })).to.deep.equal({ moved: 10, skipped: 0 });
      expect(await yard.redrive()).to.deep.equal({ moved: 2987, skipped: 0 });
      expect(texts(await yard.arrived())).to.deep.equal([
        ...all.filter(isRare),
        ...all.filter((text) => !isRare(text)),
      ]);
    });

    it('skips a message without REAL_TOPIC, warns, and moves it when told where to', async () => {
      const yard = await open();
      await yard.fill(['a', 'lost', 'b'], (value) => (value === 'lost' ? {} : { REAL_TOPIC: yard.topic }));
      expect(await yard.redrive()).to.deep.equal({ moved: 2, skipped: 1 });
      const warnings = yard.logger.lines.filter(({ level }) => level === 'warn');
      expect(warnings.map(({ message }) => message.includes('no REAL_TOPIC'))).to.deep.equal([true]);
      expect(await yard.redrive({ to: yard.topic })).to.deep.equal({ moved: 1, skipped: 0 });
      expect(texts(await yard.arrived())).to.deep.equal(['a', 'b', 'lost']);
    });

    for (const skips of [0, 1]) {
      it(`ends though what it moves fails and comes back meanwhile, with ${skips} skipped`, async () => {
        const yard = await open();
        await yard.fill(numbers(200));
        const listener = (message) => message.deadLetter('still broken');
        await yard.subscribe({ listener, deadLetter: { topic: yard.dlq } });
        const filter = (message) => Number(message.text()) >= skips;
        expect(await yard.redrive({ filter })).to.deep.equal({ moved: 200 - skips, skipped: skips });
        await yard.backlogReaches(0);
        expect(await yard.redrive({ dryRun: true })).to.deep.equal({ moved: 200, skipped: 0 });
      });
    }

    it('returns each to its own topic', async () => {
      const yard = await open();
      const topics = [yard.topic, harness.newTopic()];
      await (await yard.subscribe({ topic: topics[1] })).close();
      await yard.fill(numbers(6), (value) => ({ REAL_TOPIC: topics[value % 2] }));
      expect(await yard.redrive()).to.deep.equal({ moved: 6, skipped: 0 });
      for (const side of range(2))
        expect(texts(await yard.arrived(topics[side]))).to.deep.equal(
          [0, 2, 4].map((each) => String(each + side)),
        );
    });
  });
}
