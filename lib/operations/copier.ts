// Sends dead letters on as they were before they died, through one producer for each topic.
import type { Message } from '../consumer/message.js';
import type { Producer } from '../producer/producer.js';
import type { Host } from './host.js';

const DEAD_LETTER_PROPERTIES = ['REAL_TOPIC', 'REAL_SUBSCRIPTION', 'ORIGIN_MESSAGE_ID', 'DEAD_LETTER_REASON'];
/** The dead letters of a wildcard may name any number of topics. */
const MAX_PRODUCERS = 64;

export class Copier {
  /** Why the first copy that failed did. */
  failure: { readonly error: unknown } | undefined;
  readonly #host: Host;
  readonly #onStored: (message: Message) => void;
  readonly #producers = new Map<string, Producer>();
  #sends: Promise<void>[] = [];

  constructor(host: Host, onStored: (message: Message) => void) {
    this.#host = host;
    this.#onStored = onStored;
  }

  /** Resolves once the copy is in line behind the earlier ones for its topic. */
  async send(message: Message, topic: string): Promise<void> {
    const producer = this.#producers.get(topic) ?? (await this.#open(topic));
    const own = Object.entries(message.properties).filter(([name]) => !DEAD_LETTER_PROPERTIES.includes(name));
    const sent = producer.sendCopy(message, Object.fromEntries(own)).then(
      () => this.#onStored(message),
      (error: unknown) => void (this.failure ??= { error }),
    );
    this.#sends.push(sent);
  }

  /** Resolves once every copy is stored or has failed. */
  async flush(): Promise<void> {
    await Promise.all(this.#sends);
    this.#sends = [];
  }

  async close(): Promise<void> {
    await this.flush();
    await Promise.all(Array.from(this.#producers.values(), (producer) => producer.close()));
    this.#producers.clear();
  }

  async #open(topic: string): Promise<Producer> {
    if (this.#producers.size >= MAX_PRODUCERS) await this.close();
    const producer = await this.#host.createProducer({ topic, forCopies: true });
    this.#producers.set(topic, producer);
    return producer;
  }
}
