import { expect } from 'chai';
import { range } from '../support/waiting.js';
import { brokerFor, RawClient } from './raw-client.js';

const KEYS = range(60).map((index) => `customer-${index}`);

describe('the broker, on a KeyShared subscription', () => {
  let broker, producer;
  // The ids decide which consumer owns which key, so fixed ones make every run alike.
  const consumer = (id, options) =>
    RawClient.consumer(broker, { type: 'KeyShared', id, credit: 1000, ...options });
  const round = (text, to = producer) => to.publish(KEYS.map((key) => [text, key]));
  const keysOf = ({ deliveries }, text) =>
    deliveries.filter((each) => each.text === text).map(({ key }) => key);
  const sync = (...clients) => Promise.all(clients.map((client) => client.sync()));
  beforeEach(async () => {
    broker = await brokerFor();
    producer = await RawClient.producer(broker);
  });

  it('gives every consumer a fair share of the keys, and each key one consumer', async () => {
    const clients = [await consumer('a'), await consumer('b'), await consumer('c')];
    await round('first');
    await round('second');
    await sync(...clients);
    expect(clients.flatMap((client) => keysOf(client, 'first'))).to.have.members(KEYS);
    for (const client of clients) {
      expect(keysOf(client, 'first').length).to.be.within(10, 30);
      expect(keysOf(client, 'second')).to.deep.equal(keysOf(client, 'first'));
    }
  });

  it('gives a joiner each key once the earlier deliveries of that key are settled', async () => {
    const old = await consumer('a');
    await round('first');
    await round('second');
    await old.sync();
    const joiner = await consumer('b');
    await round('third');
    await sync(old, joiner);
    const moving = KEYS.filter((key) => !keysOf(old, 'third').includes(key));
    const [one, other] = old.deliveries.filter(({ key }) => key === moving[0]);

    await old.ack([one]);
    expect((await joiner.sync()).texts).to.deep.equal([]);
    await old.ack([other]);
    expect(keysOf(await joiner.sync(), 'third')).to.deep.equal([moving[0]]);
    await old.ack();
    expect(keysOf(await joiner.sync(), 'third')).to.deep.equal(moving);
  });

  it("keeps a closing consumer's keys until it has settled or left, and then keeps their order", async () => {
    const [closing, staying] = [await consumer('a'), await consumer('b')];
    await round('first');
    await sync(closing, staying);
    const [finished, unfinished] = closing.deliveries;
    const textsOf = ({ key }) =>
      staying.deliveries.filter((each) => each.key === key).map(({ text }) => text);
    await closing.ask('stop');
    await round('second');
    await closing.ack([finished]);
    await staying.sync();
    expect([textsOf(finished), textsOf(unfinished)]).to.deep.equal([['second'], []]);
    await closing.ask('leave');
    await staying.sync();
    expect(textsOf(unfinished)).to.deep.equal(['first', 'second']);
  });

  it('keeps a key from a joiner while its old owner has it from another topic', async () => {
    const topics = ['t', 'u'];
    const old = await consumer('a', { topics });
    await round('first');
    await old.sync();
    const joiner = await consumer('b', { topics });
    await round('second', await RawClient.producer(broker, 'u'));
    await sync(old, joiner);
    expect(joiner.texts).to.deep.equal([]);
    await old.ack();
    expect([...keysOf(old, 'second'), ...keysOf(await joiner.sync(), 'second')]).to.have.members(KEYS);
    expect(joiner.texts).to.not.deep.equal([]);
  });

  it("holds up only a consumer's own keys while it has no credit, and no keyless message", async () => {
    const [full, free] = [await consumer('a', { credit: 0 }), await consumer('b')];
    await round('keyed');
    await producer.publish(['keyless', 'keyless']);
    await free.sync();
    expect(keysOf(free, 'keyless')).to.have.length(2);
    expect(keysOf(free, 'keyed').length).to.be.within(20, 40);
    await full.grant(1000);
    expect([...keysOf(full, 'keyed'), ...keysOf(free, 'keyed')]).to.have.members(KEYS);
  });

  it('moves only the keys of the consumer that left', async () => {
    const [first, second, leaving] = [await consumer('a'), await consumer('b'), await consumer('c')];
    await round('before');
    for (const client of await sync(first, second, leaving)) await client.ack();
    await leaving.ask('leave');
    await round('after');
    for (const client of await sync(first, second)) {
      expect(keysOf(client, 'after')).to.include.members(keysOf(client, 'before'));
    }
  });
});
