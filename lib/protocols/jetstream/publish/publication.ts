// Publishing, with a receipt for each message. When a stream has no leader, or a message gets no receipt, the
// link is ended, so that the core sends all that is unanswered again and in order.
import { platform } from '#platform';
import type { Link } from '../../../seam/link.js';
import type { Outgoing, ProducerSession, Publication, PublicationSpec } from '../../../seam/publishing.js';
import { permanent, MillraceError } from '../../../support/errors.js';
import { limitExceeded } from '../../../support/limits.js';
import { show } from '../../../support/options.js';
import { Api, type ApiError, describeRefusal, readAnswer, unsupported } from '../api.js';
import type { StreamDelivery } from '../consume/delivery.js';
import { writeHeaders } from '../headers.js';
import { checkSubject, messageId } from '../names.js';
import type { Channel, Reply } from '../nats/channel.js';
import { unlessDenied } from '../nats/errors.js';
import type { Settings } from '../settings.js';
import { streamOf } from '../streams.js';

interface Receipt {
  readonly stream?: string;
  readonly seq?: number;
  readonly error?: ApiError;
}

/** The message, or its headers, are larger than the stream takes. */
const TOO_LARGE_CODES = [10054, 10097];
const CRLF = platform.encodeText('\r\n');

export function publication({ topic, retained }: PublicationSpec, settings: Settings): Publication {
  checkSubject(topic, retained ? 'deadLetter.topic' : 'topic', false);
  return {
    async open(link: Link) {
      const api = await Api.open(link, settings);
      // Dead letters get a stream of their own: the one that is named is for the topic they come from.
      const choice = retained ? { ...settings, stream: undefined } : settings;
      // A user who may only publish has the receipts to go by.
      const config = (await unlessDenied(streamOf(api, topic, choice)))?.info?.config;
      if (config?.no_ack) {
        throw unsupported(
          `The stream ${config.name} has no_ack, so it never confirms that it has stored a message. Turn that off`,
        );
      }
      if (retained && config?.retention === 'interest') {
        throw unsupported(
          `The stream ${config.name} has interest retention, so it may not keep dead letters. Choose a deadLetter.topic in another`,
        );
      }
      if (retained && !config) {
        const risk = 'With interest retention it would not keep dead letters';
        link.warn(
          new MillraceError('AUTH_FAILED', `The user may not inspect the stream of ${show(topic)}. ${risk}`),
        );
      }
      return new StreamProducerSession(api.channel, topic, settings.keyHeader);
    },
  };
}

class StreamProducerSession implements ProducerSession {
  readonly #channel: Channel;
  readonly #topic: string;
  readonly #keyHeader: string;
  /** In the order sent. */
  readonly #unanswered = new Set<Outgoing>();
  #isWatching = false;

  constructor(channel: Channel, topic: string, keyHeader: string) {
    this.#channel = channel;
    this.#topic = topic;
    this.#keyHeader = keyHeader;
  }

  send(messages: readonly Outgoing[]): void {
    // These wait for the next link, where they cannot be stored without a receipt.
    if (!this.#channel.isOpen) return;
    for (const message of messages) this.#write(message);
    this.#channel.connection.flush();
    if (!this.#isWatching) this.#watch();
  }

  #write(message: Outgoing): void {
    const { outbox, maxPayload } = this.#channel.connection;
    const original = (message.origin as StreamDelivery | undefined)?.headers();
    const headers = platform.encodeText(writeHeaders(message, this.#keyHeader, original));
    const size = headers.length + message.data.length;
    if (size > maxPayload) {
      // The server would drop the connection.
      message.refused(permanent(limitExceeded("The message's size, with headers,", size, maxPayload)));
      return;
    }
    this.#unanswered.add(message);
    const replyTo = this.#channel.expectReply(this.#topic, {
      resolve: (reply) => this.#answered(message, reply),
      reject: (error) => {
        this.#unanswered.delete(message);
        message.refused(error);
      },
    });
    const target = `PUB ${this.#topic} ${replyTo}`;
    outbox.writeText(
      headers.length > 0 ? `H${target} ${headers.length} ${size}\r\n` : `${target} ${size}\r\n`,
    );
    outbox.write(headers);
    outbox.write(message.data);
    outbox.write(CRLF);
  }

  #answered(message: Outgoing, reply: Reply): void {
    if (reply.status) throw this.#unconfirmed('CONNECTION_FAILED');
    const { stream, seq, error }: Receipt = readAnswer(reply);
    if (error) {
      const refusal = describeRefusal('the message', error);
      if (refusal.code === 'CONNECTION_FAILED') throw refusal;
      message.refused(TOO_LARGE_CODES.includes(error.err_code) ? permanent(refusal) : refusal);
    } else if (stream && seq) {
      message.stored(messageId(stream, seq));
    } else {
      message.refused(this.#unconfirmed('PROTOCOL_ERROR'));
    }
    this.#unanswered.delete(message);
  }

  #watch(): void {
    const [oldest] = this.#unanswered;
    this.#isWatching = oldest !== undefined;
    if (!oldest) return;
    this.#channel.whenOverdue(() => {
      if (this.#unanswered.has(oldest)) throw this.#unconfirmed('TIMEOUT');
      this.#watch();
    });
  }

  #unconfirmed(code: 'CONNECTION_FAILED' | 'PROTOCOL_ERROR' | 'TIMEOUT'): MillraceError {
    const causes = 'The stream may be gone or have no leader, or a plain subscriber may have answered';
    return new MillraceError(code, `No stream confirmed a message to ${show(this.#topic)}. ${causes}`);
  }
}
