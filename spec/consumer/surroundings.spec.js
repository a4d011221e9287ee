import { AsyncLocalStorage } from 'node:async_hooks';
import { expect } from 'chai';
import { afterSpec } from '../support/cleanup.js';
import { embeddedStage } from '../support/embedded.js';
import { failsWith, until } from '../support/waiting.js';

const NEVER = 3_600_000;

describe('a consumer in the program around it', () => {
  let stage, storage;
  beforeEach(async () => {
    stage = await embeddedStage();
    storage = new AsyncLocalStorage();
    afterSpec(() => storage.disable());
  });

  const leaks = {
    enterWith: (message) => storage.enterWith(message.id),
    'enterWith after an await': async (message) => storage.enterWith(await message.id),
    'deadLetter() inside run': (message) => storage.run(message.id, () => message.deadLetter('no')),
  };
  for (const [how, leak] of Object.entries(leaks)) {
    it(`starts each call in the context of its own subscribe, after ${how}`, async () => {
      const stores = [];
      const listener = (message) => (stores.push(storage.getStore()), leak(message));
      await storage.run('subscriber', () => stage.subscribe({ deadLetter: {}, listener }));
      await stage.publish(4, { key: () => 'same' });
      await stage.backlogReaches(0);
      expect(stores).to.deep.equal(Array(4).fill('subscriber'));
    });
  }

  it('starts each batch in that context too', async () => {
    const stores = [];
    const batchListener = ([message]) => (stores.push(storage.getStore()), storage.enterWith(message.id));
    await storage.run('subscriber', () => stage.subscribe({ batchListener, batch: { maxMessages: 1 } }));
    await stage.publish(3);
    await stage.backlogReaches(0);
    expect(stores).to.deep.equal(Array(3).fill('subscriber'));
  });

  const hurries = {
    "the client's close": () => stage.client.close({ timeoutMs: 10 }),
    'a second close of its own': (consumer) => consumer.close({ timeoutMs: 10 }),
    "the client's second close": () => (
      void stage.client.close({ timeoutMs: NEVER }),
      stage.client.close({ timeoutMs: 10 })
    ),
  };
  for (const [what, hurry] of Object.entries(hurries)) {
    it(`ends a long close in the time that ${what} allows`, async () => {
      const consumer = await stage.subscribe({ listener: () => new Promise(() => undefined) });
      await stage.publish(1);
      await until(() => consumer.stats().running === 1);
      const closed = consumer.close({ timeoutMs: NEVER });
      await hurry(consumer);
      expect(await closed).to.include({ abandoned: 1 });
    });
  }

  it("ends a producer's long close in the time that a second one allows", async () => {
    const producer = await stage.producer();
    stage.faults.stallConnections();
    const cutOff = failsWith(producer.send('x'), 'CLOSED');
    void producer.close();
    await Promise.all([producer.close({ timeoutMs: 10 }), cutOff]);
  });
});
