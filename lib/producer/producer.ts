import type { Codec, Schema } from '../schema/schema.js';
import { asyncDispose } from '../support/dispose.js';
import { MillraceError, toMillraceError, wrapError } from '../support/errors.js';
import { fields, timeout } from '../support/options.js';
import { within } from '../support/promises.js';
import type { Content, Publisher } from './publisher.js';
import { checkSendOptions, type SendOptions } from './send-options.js';

/** What `client.createProducer()` takes. */
export interface ProducerOptions<T = Uint8Array | string> {
  /** Where messages go. */
  topic: string;
  /** How values become payloads. With a validator, `send` refuses what consumers would. Default `Schema.bytes()`. */
  schema?: Schema<unknown, T>;
  /** How long a send may go unconfirmed before it rejects with `TIMEOUT`. Default 30,000. */
  sendTimeoutMs?: number;
  /** How many sends may await the broker's answer. Later ones wait their turn. Default 10,000. */
  maxPendingMessages?: number;
}

const closeOptions = fields({ timeoutMs: timeout(Infinity) });

/** Publishes to one topic. Made by `client.createProducer()`. */
export class Producer<T = Uint8Array | string> {
  /** Where its messages go. */
  readonly topic: string;
  readonly #publisher: Publisher;
  readonly #codec: Codec;
  readonly #onClosed: () => void;
  /** Resolves once every send so far has passed an asynchronous validator. Later sends queue behind it. */
  #validating: Promise<unknown> | undefined;
  #closed: Promise<void> | undefined;

  /** @internal */
  constructor(topic: string, codec: Codec, publisher: Publisher, onClosed: () => void) {
    this.topic = topic;
    this.#codec = codec;
    this.#publisher = publisher;
    this.#onClosed = onClosed;
  }

  /**
   * Resolves with the message's id once the broker has stored it. Sends are batched and keep call order.
   * One that a lost connection left unconfirmed is sent again, and so may be stored twice.
   */
  send(value: T, options?: SendOptions): Promise<string> {
    try {
      if (this.#closed) throw new MillraceError('CLOSED', 'The producer is closed');
      const { key, properties, eventTime } = checkSendOptions(options);
      const content = { data: this.#codec.encode(value), key, properties, eventTime };
      // The bytes are checked, not the value, because they are what a consumer will see.
      const verdict = this.#codec.validates ? this.#codec.decode?.(content.data) : undefined;
      if (verdict instanceof Promise || this.#validating) return this.#sendInTurn(content, verdict);
      return this.#publisher.publish(content);
    } catch (error) {
      return Promise.reject(refusal(error));
    }
  }

  /** Resolves once every earlier send has resolved or rejected. */
  async flush(): Promise<void> {
    await this.#validating;
    await this.#publisher.flush();
  }

  /**
   * Refuses new sends, waits for the earlier ones and closes the socket. Those left at `timeoutMs` reject with
   * `CLOSED`; by default each has its `sendTimeoutMs`. Never rejects.
   */
  close(options?: { timeoutMs?: number }): Promise<void> {
    const { timeoutMs } = closeOptions(options, 'close()');
    return (this.#closed ??= this.#shutDown(timeoutMs));
  }

  /** Closes, for `await using`. */
  [asyncDispose](): Promise<void> {
    return this.close();
  }

  async #shutDown(timeoutMs: number): Promise<void> {
    await within(timeoutMs, this.flush(), () => undefined);
    await this.#publisher.close();
    this.#onClosed();
  }

  #sendInTurn(content: Content, verdict: unknown): Promise<string> {
    const inTime = within(this.#publisher.limits.sendTimeoutMs, Promise.resolve(verdict), () => {
      throw new MillraceError('TIMEOUT', 'The validator did not answer within sendTimeoutMs');
    });
    const passedOn = Promise.allSettled([inTime, this.#validating]).then(([outcome]) => {
      if (this.#validating === passedOn) this.#validating = undefined;
      const sent =
        outcome.status === 'rejected'
          ? Promise.reject(refusal(outcome.reason))
          : this.#publisher.publish(content);
      return { sent };
    });
    this.#validating = passedOn;
    return passedOn.then(({ sent }) => sent);
  }
}

function refusal(thrown: unknown): MillraceError {
  const context = 'The value cannot be sent';
  const error = toMillraceError(thrown, 'INVALID_OPTION', context);
  return error.code === 'DECODE_FAILED' ? wrapError('INVALID_OPTION', context, error) : error;
}
