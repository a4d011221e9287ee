import type { Attributes } from '@opentelemetry/api';
import { Client } from '../client.js';
import type { ClientOptions } from '../client-options.js';
import type { Consumer } from '../consumer/consumer.js';
import type { Interceptor } from '../consumer/dispatch/interceptors.js';
import type { SubscribeOptions } from '../consumer/subscribe-options.js';
import type { ProducerOptions } from '../producer/options.js';
import type { Producer } from '../producer/producer.js';
import type { Protocol } from '../seam/protocol.js';
import { brokerAttributes, DESTINATION, subscriptionAttributes } from './attributes.js';
import { traceProcessing } from './processing.js';
import { traceSending } from './sending.js';
import { reportStats } from './stats-report.js';

/**
 * A `Client` whose consumers and producers report spans and metrics to OpenTelemetry's global providers.
 * The SDK may be set up before it or after.
 */
export class InstrumentedClient extends Client {
  readonly #broker: Attributes;
  readonly #protocol: Protocol | undefined;

  /** Takes the options of `Client`. */
  constructor(options: ClientOptions) {
    super(options);
    this.#broker = brokerAttributes(options);
    this.#protocol = options.protocol;
  }

  /** Each listener call gets a span, and the consumer's `stats()` become metrics until it closes. */
  override async subscribe<T = Uint8Array>(options: SubscribeOptions<T>): Promise<Consumer<T>> {
    // Options of the wrong type go on as they are, for `Client` to refuse.
    const { listener, interceptors = [] } = Object(options) as SubscribeOptions<T>;
    const attributes = { ...this.#broker };
    const tracing: Interceptor<T> = traceProcessing(attributes);
    const isTraced = listener !== undefined && Array.isArray(interceptors);
    const given = isTraced ? { ...options, interceptors: [tracing].concat(interceptors) } : options;
    const consumer = await super.subscribe(given);
    // The options are now known to be sound, and no listener call comes before this.
    Object.assign(attributes, subscriptionAttributes(options, this.#protocol));
    reportStats(consumer, attributes);
    return consumer;
  }

  /** Each `send` gets a span, whose context travels in the message's properties. */
  override async createProducer<T = Uint8Array | string | null>(
    options: ProducerOptions<T>,
  ): Promise<Producer<T>> {
    const producer = await super.createProducer(options);
    producer.send = traceSending(producer.send.bind(producer), {
      ...this.#broker,
      [DESTINATION]: producer.topic,
    });
    return producer;
  }
}
