// What lets an example run by itself: a broker with something on it, and a moment to stop. Your own code needs
// neither. It starts at `new Client({ url, protocol })`.
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { Client, type Consumer, type Protocol, Schema } from 'millrace';
import { startBroker } from 'millrace/broker';
import { jetstream } from 'millrace/jetstream';
import { pulsar } from 'millrace/pulsar';

const USAGE = 'Options: [--url ws://HOST:PORT [--protocol native|pulsar|jetstream]] [--samples COUNT]';

const protocols = new Map<string, Protocol | undefined>([
  ['native', undefined],
  ['pulsar', pulsar()],
  ['jetstream', jetstream({ createStream: true })],
]);

interface Samples {
  topic: string;
  count: number;
  sample: (index: number) => { value: unknown; key?: string };
}

/** The broker at `--url`, or else an embedded one. Yours gets sample messages only if `--samples` asks. */
export async function sampleBroker({ topic, count, sample }: Samples) {
  const text = { type: 'string' } as const;
  const { values: given } = parseArgs({ options: { url: text, protocol: text, samples: text } });
  const total = Number(given.samples ?? (given.url ? 0 : count));
  const knowsProtocol = given.protocol === undefined || (given.url && protocols.has(given.protocol));
  if (!knowsProtocol || !Number.isInteger(total) || total < 0) throw new Error(USAGE);

  const protocol = protocols.get(given.protocol ?? 'native');
  const broker = given.url ? { url: given.url, close: async () => {} } : await startBroker();
  if (total > 0) {
    await using client = new Client({ url: broker.url, protocol });
    const producer = await client.createProducer({ topic, schema: Schema.json() });
    const samples = Array.from({ length: total }, (_, index) => sample(index));
    await Promise.all(samples.map(({ value, key }) => producer.send(value, { key })));
  }
  return { url: broker.url, protocol, [Symbol.asyncDispose]: () => broker.close() };
}

/** Resolves once the consumer has had nothing to do for a second, or has closed. */
export async function idle<T>(consumer: Consumer<T>): Promise<void> {
  for (let quietMs = 0; quietMs < 1000 && consumer.state !== 'closed';) {
    const { received } = consumer.stats();
    await sleep(100);
    const isQuiet = consumer.health().status === 'idle' && consumer.stats().received === received;
    quietMs = isQuiet ? quietMs + 100 : 0;
  }
}
