// One client lives through every cycle of subscribing and closing. A few lanes run cycles at once.
import { Client } from 'millrace';
import { CYCLE_KINDS } from './cycle-kinds.js';
import { inTime, untilDrained } from './patience.js';

const CYCLES = 10_000;
const LANES = 4;
const SIZE = 1000;
/** About fifty messages, so that the store is full within the first rounds. */
const MAX_BYTES = 64 * 1024;
/** In a full run, about 20 bytes a cycle. */
const ALLOWED_KIB = 96;
const DEAD_LETTERS = { topic: 'dead-letters', subscription: 'reader' };

/** A round has this share of the full number of cycles. */
export function cyclesPhase(share) {
  async function start(url, broker) {
    // Listeners throw on purpose. A real fault shows as a cycle that fails or hangs.
    const client = new Client({ url, logger: { debug() {}, warn() {}, error() {} } });
    const { signal } = new AbortController();
    const counts = { cycles: 0, poisoned: 0, deadLetters: 0 };
    const reader = await client.subscribe({ ...DEAD_LETTERS, listener: () => void counts.deadLetters++ });
    const topics = Array.from({ length: LANES }, (_, lane) => `lane-${lane}`);
    const producers = await Promise.all(topics.map((topic) => client.createProducer({ topic })));

    async function cycle(lane, number) {
      const kind = CYCLE_KINDS[number % CYCLE_KINDS.length];
      const text = `${number}`.padEnd(SIZE, '.');
      const send = () => producers[lane].send(text);
      const given = {
        url,
        client,
        signal,
        number,
        text,
        send,
        topic: topics[lane],
        deadLetterTopic: DEAD_LETTERS.topic,
      };
      const what = `cycle ${number}, ${kind.name}`;
      const handled = await inTime(what, kind(given));
      if (handled !== text) throw new Error(`In ${what}, the message of cycle ${parseInt(handled)} came`);
      if (kind.name === 'withDeadLetter') counts.poisoned++;
    }

    async function round() {
      const end = counts.cycles + Math.round(CYCLES * share);
      const runLane = async (_, lane) => {
        while (counts.cycles < end) await cycle(lane, counts.cycles++);
      };
      await Promise.all(topics.map(runLane));
      await untilDrained(broker, DEAD_LETTERS.topic, DEAD_LETTERS.subscription);
      if (counts.deadLetters !== counts.poisoned) {
        throw new Error(`${counts.poisoned} poison messages made ${counts.deadLetters} dead letters`);
      }
      return counts.cycles;
    }

    async function finish() {
      await inTime('the client to close', client.close());
      for (const topic of topics) await untilDrained(broker, topic, 'kept');
      return `${counts.cycles} cycles of subscribing and closing, with ${counts.deadLetters} dead letters`;
    }

    return { round, finish, watched: [signal, reader] };
  }

  // Code that runs once a cycle gets optimised bit by bit, and the compiler's records would pass for a leak.
  return { maxBytes: MAX_BYTES, allowedKiB: ALLOWED_KIB, v8Flags: ['--no-opt', '--no-maglev'], start };
}
