import { type ClientOptions, clientSettings } from './client-options.js';
import { DEFAULT_CLOSE_TIMEOUT_MS } from './consumer/call-options.js';
import { Consumer } from './consumer/consumer.js';
import { consumerSettings } from './consumer/settings.js';
import type { SubscribeOptions } from './consumer/subscribe-options.js';
import { Producer, type ProducerOptions } from './producer/producer.js';
import { DEFAULT_LIMITS, Publisher } from './producer/publisher.js';
import type { Protocol } from './seam/protocol.js';
import { schemaCodec } from './schema/schema.js';
import { asyncDispose } from './support/dispose.js';
import { MillraceError } from './support/errors.js';
import { brokerName } from './support/limits.js';
import { fields, integer, milliseconds, optional, timeout } from './support/options.js';
import { deferred, within } from './support/promises.js';
import { ConnectionPool } from './transport/pool.js';

interface Member {
  close(options: { timeoutMs: number }): Promise<unknown>;
}

/** How long after `timeoutMs` producers may go on, so that a last send by a listener has a chance. */
const PRODUCER_GRACE_MS = 800;

const closeOptions = fields({ timeoutMs: timeout(DEFAULT_CLOSE_TIMEOUT_MS) });
const producerOptions = fields({
  topic: brokerName,
  schema: schemaCodec,
  sendTimeoutMs: optional(milliseconds(1), DEFAULT_LIMITS.sendTimeoutMs),
  maxPendingMessages: optional(integer(1), DEFAULT_LIMITS.maxPendingMessages),
});

/** Makes consumers and producers for one broker. Each has a connection of its own. */
export class Client {
  readonly #loadProtocol: () => Protocol | Promise<Protocol>;
  readonly #transport: ConnectionPool;
  readonly #consumers = new Set<Member>();
  readonly #producers = new Map<Member, Publisher>();
  /** A way to cancel each `subscribe` and `createProducer` under way. */
  readonly #openings = new Set<(reason: unknown) => void>();
  #closed: Promise<void> | undefined;

  /** Checks the options, and does no I/O. */
  constructor(options: ClientOptions) {
    const { loadProtocol, transport } = clientSettings(options);
    this.#loadProtocol = loadProtocol;
    this.#transport = new ConnectionPool(transport);
  }

  /** Resolves once subscribed, or fails fast with the cause. The consumer then reconnects until it is closed. */
  async subscribe<T = Uint8Array>(options: SubscribeOptions<T>): Promise<Consumer<T>> {
    const protocol = await this.#loadProtocol();
    const settings = consumerSettings(options, protocol, this.#transport.settings.logger);
    this.#requireOpen(settings.signal);
    const consumer = new Consumer<T>(settings, protocol, this.#transport);
    this.#consumers.add(consumer);
    void consumer.closed.then(() => this.#consumers.delete(consumer));
    await this.#open(consumer, consumer.open(), settings.signal);
    return consumer;
  }

  /** Resolves once ready to send, or fails fast with the cause. The producer then reconnects until it is closed. */
  async createProducer<T = Uint8Array | string>(options: ProducerOptions<T>): Promise<Producer<T>> {
    const { topic, schema, ...limits } = producerOptions(options, 'createProducer()');
    const protocol = await this.#loadProtocol();
    const { logger } = this.#transport.settings;
    this.#requireOpen();
    const publication = protocol.publication({ topic, retained: false });
    const publisher = new Publisher(publication, this.#transport, limits, {
      warning: (error) => logger.warn(`producer on ${topic}: ${error.message}`),
      failed: (error) => logger.error(`producer on ${topic} has closed: ${error.message}`, error),
    });
    const producer: Producer<T> = new Producer(topic, schema, publisher, () =>
      this.#producers.delete(producer),
    );
    this.#producers.set(producer, publisher);
    await this.#open(producer, publisher.open());
    return producer;
  }

  /**
   * Closes the consumers, then the producers, and cancels a `subscribe` under way. It waits `timeoutMs` for
   * work in hand, by default 25,000, and takes at most a second more. A consumer that is already closing keeps
   * its own timeout. Never rejects.
   */
  close(options?: { timeoutMs?: number }): Promise<void> {
    const { timeoutMs } = closeOptions(options, 'close()');
    if (!this.#closed) {
      // Set first, because closing a consumer runs event handlers that may call this again.
      const { promise, resolve } = deferred();
      this.#closed = promise;
      void this.#shutDown(timeoutMs).then(resolve);
    }
    return this.#closed;
  }

  /** Closes, for `await using`. */
  [asyncDispose](): Promise<void> {
    return this.close();
  }

  #requireOpen(signal?: AbortSignal): void {
    if (signal?.aborted) throw signal.reason;
    if (this.#closed) throw new MillraceError('CLOSED', 'The client is closed');
  }

  async #open(member: Member, opened: Promise<void>, signal?: AbortSignal): Promise<void> {
    const { promise: cancelled, reject: cancel } = deferred();
    const abort = (): void => cancel(signal?.reason);
    this.#openings.add(cancel);
    signal?.addEventListener('abort', abort);
    try {
      await Promise.race([cancelled, opened]);
      this.#requireOpen(signal);
    } catch (error) {
      await member.close({ timeoutMs: 0 });
      throw error;
    } finally {
      this.#openings.delete(cancel);
      signal?.removeEventListener('abort', abort);
    }
  }

  async #shutDown(timeoutMs: number): Promise<void> {
    const deadline = performance.now() + timeoutMs + PRODUCER_GRACE_MS;
    for (const cancel of this.#openings) cancel(new MillraceError('CLOSED', 'The client was closed'));
    await Promise.all(Array.from(this.#consumers, (consumer) => consumer.close({ timeoutMs })));
    const closing = Array.from(this.#producers, async ([producer, publisher]) => {
      const closed = producer.close({ timeoutMs: Infinity });
      await within(deadline - performance.now(), closed, () => publisher.close());
    });
    await Promise.all(closing);
  }
}
