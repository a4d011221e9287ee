import { invalid } from '../support/options.js';
import type { ReaderConfig } from './config.js';
import type { Connector } from './connector.js';
import { queueSizeOf } from './consumer-settings.js';
import { decryptionOf } from './encryption.js';
import { type Given, isObject, nameOf } from './given.js';
import { Inbox } from './inbox.js';
import { Lookahead } from './lookahead.js';
import { Message } from './message.js';
import { idOf, MessageId, positionAfter } from './message-id.js';
import { failure, Fault, operation } from './results.js';
import { topicOf, wholeTopicOf } from './topics.js';

/** Reads a topic from a given place, and leaves nothing on the broker. Made by `client.createReader()`. */
export class Reader {
  readonly #inbox: Inbox;
  /** Missing if there is a listener. */
  readonly #lookahead: Lookahead | undefined;

  /** @internal */
  constructor(inbox: Inbox, lookahead: Lookahead | undefined) {
    this.#inbox = inbox;
    this.#lookahead = lookahead;
  }

  /** @internal */
  static open(connector: Connector, config: Given<ReaderConfig>): Promise<Reader> {
    const { startMessageId, listener } = config;
    const start = isObject(startMessageId) ? idOf(MessageId.sourceOf(startMessageId, 'startMessageId')) : undefined;
    const name = nameOf(config.topic);
    if (name === undefined) return Promise.reject(invalid('topic', "a topic's name", config.topic));
    if (start === undefined) return Promise.reject(invalid('startMessageId', 'a MessageId', startMessageId));
    return operation('create reader', async () => {
      const topic = topicOf(name);
      const inbox = await Inbox.open(
        connector,
        topic,
        {
          topic: topic.fullName,
          subscription: [nameOf(config.subscriptionRolePrefix), 'reader'].filter(Boolean).join('-'),
          subscriptionMode: 'NonDurable',
          subscriptionType: 'Exclusive',
          initialPosition: positionAfter(start),
          consumerName: nameOf(config.readerName),
          receiverQueueSize: queueSizeOf(config.receiverQueueSize),
          readCompacted: config.readCompacted === true || undefined,
          decryption: decryptionOf(config),
          nackDelayMs: 60_000,
        },
        `a reader on ${topic.fullName}`,
      );
      if (typeof listener === 'function') return Reader.#listening(inbox, listener as Listener);
      const lookahead = new Lookahead(inbox.core, wholeTopicOf(topic));
      await lookahead.refresh();
      return new Reader(inbox, lookahead);
    });
  }

  static #listening(inbox: Inbox, listener: Listener): Reader {
    const reader = new Reader(inbox, undefined);
    void inbox.listen((message) => {
      message.ack();
      return listener(new Message(message), reader);
    });
    return reader;
  }

  /** The next message. After `timeout` milliseconds it rejects with `TimeOut`. */
  readNext(timeout?: number): Promise<Message> {
    return operation('receive message', async () => {
      this.#inbox.requireOpen();
      const message = await this.#inbox.receive(timeout).catch((error: unknown) => {
        throw this.#inbox.isOpen ? error : new Fault('ResultInterrupted', 'The reader was closed', error);
      });
      message.ack();
      await this.#lookahead?.refresh();
      return new Message(message);
    });
  }

  /** Whether the topic has a message that is yet to be read. */
  hasNext(): boolean {
    try {
      this.#inbox.requireOpen();
      return this.#lookahead?.hasNext ?? this.#inbox.core.stats().queued > 0;
    } catch (error) {
      throw failure('check if next message is available', error);
    }
  }

  /** False while it reconnects, and once it is closed. */
  isConnected(): boolean {
    return this.#inbox.isConnected;
  }

  /** Goes on after this message. */
  seek(messageId: MessageId): Promise<null> {
    return this.#inbox.seek(messageId, () => this.#lookahead?.refresh());
  }

  /** Goes on with the first message published at or after this epoch millisecond. */
  seekTimestamp(timestamp: number): Promise<null> {
    return this.#inbox.seekTimestamp(timestamp, () => this.#lookahead?.refresh());
  }

  /** A `readNext` that waits is rejected. */
  close(): Promise<null> {
    return this.#inbox.close('close reader');
  }
}

type Listener = (message: Message, reader: Reader) => unknown;
