// Random sequences of all that clients can do, on the broker's state without sockets.
import { expect } from 'chai';
import fc from 'fast-check';
import { AttachedConsumer } from '../../lib/broker/attached-consumer.js';
import { LIMITS } from '../../lib/broker/limits.js';
import { Store } from '../../lib/broker/store.js';
import { nextTurn, range } from '../support/waiting.js';
import { readRows, unpack } from './raw-client.js';

const TOPICS = ['t', 'u'];
/** Room for about twenty messages, so that eviction and refusals happen all the time. */
const MAX_BYTES = 20 * (256 + 'key-1m'.length);
const weights = {
  publish: 8,
  join: 2,
  grant: 6,
  ack: 6,
  nack: 2,
  stop: 1,
  leave: 1,
  lose: 1,
  seek: 1,
  turn: 8,
};
const command = fc.tuple(
  fc.oneof(...Object.entries(weights).map(([kind, weight]) => ({ arbitrary: fc.constant(kind), weight }))),
  fc.nat(100),
  fc.nat(100),
);

async function check(type, commands) {
  const store = new Store(MAX_BYTES, LIMITS);
  const topics = TOPICS.map((name) => store.addProducer(name, false));
  const clients = [];
  const broken = [];
  /** What the subscription owes, by sequence. */
  const owed = new Map();
  const holders = () =>
    clients.flatMap((client) => [...client.held.values()].map((row) => ({ client, row })));
  let joined = 0;

  function receive(client, row) {
    const expected = owed.get(row.sequence);
    const others = holders();
    const isOut = (sequence) => others.some((other) => other.row.sequence === sequence);
    const passed = [...owed].filter(([sequence]) => sequence < row.sequence && !isOut(sequence));
    if (!expected || isOut(row.sequence)) broken.push(`${row.sequence} is not owed, or is out already`);
    if (expected?.redeliveries !== row.redeliveries) broken.push(`${row.sequence} has a wrong count`);
    if (--client.credit < 0 || client.stopped) broken.push('delivered without credit');
    if (type === 'Failover' && client !== clients[0]) broken.push('delivered to a standby');
    if (type === 'Failover' && passed.length > 0) broken.push(`${row.sequence} is out of order`);
    if (type === 'KeyShared' && row.key !== undefined) {
      if (others.some((other) => other.row.key === row.key && other.client !== client))
        broken.push('shared a key');
      if (passed.some(([, { key }]) => key === row.key)) broken.push(`${row.sequence} is out of key order`);
    }
    client.held.set(row.number, row);
  }

  function join() {
    const client = { held: new Map(), delivered: 0, credit: 0, stopped: false };
    const send = (bytes) => {
      const frame = unpack(bytes);
      if (frame[0] === 'reset') client.held.clear();
      if (frame[0] !== 'deliver') return;
      for (const row of readRows(frame, client.delivered)) receive(client, row);
      client.delivered += frame[1];
    };
    const request = {
      topics: TOPICS,
      name: 's',
      type,
      consumerId: `c${joined++}`,
      position: { kind: 'Earliest' },
    };
    client.consumer = new AttachedConsumer(store, { isCongested: false, send }, request);
    clients.push(client);
  }

  const part = (client) => clients.splice(clients.indexOf(client), 1);
  const settle = (client, pick, how) => {
    const row = [...client.held.values()][pick % client.held.size];
    if (row && client.held.delete(row.number)) how(row);
  };
  const steps = {
    grant(client, count) {
      client.credit += count % 6;
      client.consumer.grant(count % 6, Infinity);
    },
    ack: (client, pick) =>
      settle(client, pick, ({ number, sequence }) => {
        client.consumer.ack(number);
        owed.delete(sequence);
      }),
    nack: (client, pick) =>
      settle(client, pick, ({ number, sequence }) => {
        client.consumer.nack(number, 0);
        owed.get(sequence).redeliveries++;
      }),
    stop(client) {
      client.stopped = true;
      client.consumer.stop();
    },
    leave(client) {
      part(client);
      client.consumer.leave();
    },
    lose(client) {
      part(client);
      for (const { sequence } of client.held.values()) owed.get(sequence).redeliveries++;
      client.consumer.connectionLost();
    },
    seek(client, back) {
      const from = Math.max(0, store.nextSequence - 1 - (back % 30));
      client.consumer.seek({ kind: 'Sequence', from });
      owed.clear();
      for (const { log } of topics) {
        log.forEachFrom(from, ({ sequence }) =>
          owed.set(sequence, { key: keys.get(sequence), redeliveries: 0 }),
        );
      }
    },
  };

  const keys = new Map();
  function publish(topic, key) {
    const sequence = store.publish(topic, { payload: Buffer.from('m'), key: key && Buffer.from(key) }, 0);
    if (typeof sequence !== 'number')
      return expect(owed.size, 'refused with room to spare').to.be.at.least(20);
    keys.set(sequence, key);
    owed.set(sequence, { key, redeliveries: 0 });
  }

  join();
  for (const [kind, a, b] of commands) {
    if (kind === 'turn') await nextTurn();
    else if (kind === 'join') join();
    else if (kind === 'publish') publish(topics[a % 2], b % 5 ? `key-${b % 5}` : undefined);
    else if (clients.length > 0) steps[kind](clients[a % clients.length], b);
    const total = (field) => TOPICS.reduce((sum, topic) => sum + store.find(topic, 's').stats()[field], 0);
    expect([total('backlog'), total('unacked')]).to.deep.equal([owed.size, holders().length]);
  }

  // With credit and acks, and nothing else to wake the broker, all that is owed must arrive.
  for (const client of clients.filter(({ stopped }) => stopped)) steps.leave(client);
  if (clients.length === 0) join();
  for (const client of clients) for (const count of range(8).fill(5)) steps.grant(client, count);
  do {
    for (const client of clients) while (client.held.size > 0) steps.ack(client, 0);
    await nextTurn();
  } while (holders().length > 0);
  expect(broken).to.deep.equal([]);
  expect([...owed.keys()]).to.deep.equal([]);
}

describe("the broker's subscriptions, under any sequence of requests", () => {
  for (const type of ['Shared', 'Failover', 'KeyShared']) {
    it(`lose nothing, repeat nothing and keep the order that ${type} promises`, () =>
      fc.assert(
        fc.asyncProperty(fc.array(command, { maxLength: 200, size: 'max' }), (commands) =>
          check(type, commands),
        ),
        { seed: Number(process.env.FUZZ_SEED ?? 7), numRuns: Number(process.env.FUZZ_RUNS ?? 60) },
      ));
  }
});
