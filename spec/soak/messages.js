// One producer, a listener and a `receive` loop live through every message, while the broker cuts their connections.
import { Client } from 'millrace';
import { indexOf, isWhole, payload } from '../bench/payload.js';
import { inTime, untilDrained, waitFor } from './patience.js';

const MESSAGES = 10_000_000;
const SIZE = 100;
/** What a message of that size counts toward the broker's `maxBytes`, with room to spare. */
const STORED_BYTES = 256;
const SENDS_AT_ONCE = 1000;
const CUTS_A_ROUND = 3;
/** Of each this many messages, one throws at first and one is nacked at first. */
const TROUBLE_EVERY = 500;
/** Room for what the optimising compiler keeps. In a full run it is a tenth of a byte a message. */
const ALLOWED_KIB = 512;
const SUBSCRIPTION = { topic: 'orders', subscription: 'soak', nackDelayMs: 5 };

/** Ticks off the messages handled. A duplicate is no fault, since connections are lost. */
function ledger(total) {
  const seen = new Uint8Array(Math.ceil(total / 8));
  const counts = { handled: 0, duplicates: 0, damaged: 0 };
  const tick = ({ data }) => {
    const index = indexOf(data);
    const bit = 1 << (index & 7);
    if (index < 0 || index >= total || !isWhole(data, SIZE)) counts.damaged++;
    else if (seen[index >> 3] & bit) counts.duplicates++;
    else counts.handled++;
    seen[index >> 3] |= bit;
  };
  return { counts, tick };
}

const isToBeNacked = (message) =>
  indexOf(message.data) % TROUBLE_EVERY === 1 && message.redeliveryCount === 0;

function listen(client, tick) {
  return client.subscribe({
    ...SUBSCRIPTION,
    concurrency: 16,
    ackTimeoutMs: 30_000,
    retry: { minDelayMs: 1, maxDelayMs: 5 },
    async listener(message) {
      if (indexOf(message.data) % TROUBLE_EVERY === 0 && message.attempt === 1) throw new Error('Not yet');
      if (isToBeNacked(message)) message.nack();
      else tick(message);
    },
  });
}

async function pull(consumer, tick, signal) {
  for (;;) {
    const message = await consumer.receive({ timeoutMs: 60_000, signal });
    if (message && isToBeNacked(message)) message.nack();
    else if (message) {
      tick(message);
      message.ack();
    }
  }
}

/** Sends again whatever a lost connection or a full store refused. */
async function publish(producer, first, length, cut) {
  let left = Array.from({ length }, (_, at) => first + at);
  await waitFor('a publish to be stored', async () => {
    // Every key is new, so anything that is kept for a key shows as growth.
    const sends = left.map((index) => producer.send(payload(index, SIZE), { key: `key-${index >> 2}` }));
    const [outcomes] = await Promise.all([Promise.allSettled(sends), cut?.()]);
    cut = undefined;
    left = left.filter((_, at) => outcomes[at].status === 'rejected');
    return left.length === 0;
  });
}

/** A round has this share of the full number of messages. */
export function messagesPhase(share, rounds) {
  const sendsARound = Math.round((MESSAGES * share) / SENDS_AT_ONCE);
  const total = sendsARound * SENDS_AT_ONCE * rounds;
  // The store is full within the first rounds, and from then on the broker must not grow either.
  const stored = Math.min(50_000, 2 * sendsARound * SENDS_AT_ONCE);

  async function start(url, broker) {
    const { counts, tick } = ledger(total);
    const errors = [];
    const logger = { debug() {}, warn() {}, error: (...details) => errors.push(details.join(' ')) };
    const client = new Client({ url, logger, reconnect: { minDelayMs: 5, maxDelayMs: 50 } });
    const { signal } = new AbortController();
    const consumers = [await listen(client, tick), await client.subscribe(SUBSCRIPTION)];
    consumers[0].on('listenerError', () => {});
    pull(consumers[1], tick, signal).catch((error) => error.code === 'CLOSED' || errors.push(error.stack));
    const producer = await client.createProducer({ topic: SUBSCRIPTION.topic });
    const cut = () => broker.call('dropConnections');
    const isConnected = () => consumers.every(({ state }) => state === 'ready');
    let published = 0;

    async function round() {
      for (let send = 0; send < sendsARound; send++) {
        await waitFor('the consumers to keep up', () => published - counts.handled < stored / 2);
        const cuts = send % Math.ceil(sendsARound / CUTS_A_ROUND) === 1;
        await publish(producer, published, SENDS_AT_ONCE, cuts ? cut : undefined);
        published += SENDS_AT_ONCE;
      }
      await untilDrained(broker, SUBSCRIPTION.topic, SUBSCRIPTION.subscription);
      await waitFor('the consumers to reconnect', isConnected);
      if (counts.handled < published) errors.push(`${published - counts.handled} messages were lost`);
      if (counts.damaged > 0) errors.push(`${counts.damaged} messages were damaged`);
      if (errors.length > 0) throw new Error(errors.join('\n'));
      return published;
    }

    async function finish() {
      await inTime('the client to close', client.close());
      const events = ['reconnects', 'nacked', 'retried'].map((name) => {
        const count = consumers[0].stats()[name] + consumers[1].stats()[name];
        if (count === 0) throw new Error(`The run proves nothing, since stats().${name} is 0`);
        return `${count} ${name}`;
      });
      return `${counts.handled} messages handled: ${events.join(', ')}, ${counts.duplicates} duplicates`;
    }

    return { round, finish, watched: [signal, ...consumers] };
  }

  return { maxBytes: stored * STORED_BYTES, allowedKiB: ALLOWED_KIB, start };
}
