// Publishing, with a receipt for each message. A refusal that concerns one message fails that one alone. When a stream
// has no leader, or a message gets no receipt, the link ends, and the core sends all that is unanswered again in order.
import { platform } from '#platform';
import type { Outgoing, ProducerSession } from '../../../seam/publishing.js';
import { MillraceError, permanent } from '../../../support/errors.js';
import { limitExceeded } from '../../../support/limits.js';
import { show } from '../../../support/options.js';
import { TurnoverMap } from '../../../support/turnover-map.js';
import { NANOS_PER_MS, readAnswer } from '../api.js';
import type { StreamDelivery } from '../consume/delivery.js';
import { writeHeaders } from '../headers.js';
import { isWildcard, messageId, overlap } from '../names.js';
import type { Channel, Reply } from '../nats/channel.js';
import { type ApiError, describeRefusal, DUPLICATE_UNDER_WAY, isPassing } from '../refusals.js';
import type { Settings } from '../settings.js';
import { notHeld } from '../streams.js';
import { KeyTurns } from './key-turns.js';
import { Overload, overloaded, overtaken } from './overload.js';
import type { Route } from './route.js';
import type { SendHistory } from './send-history.js';

interface Receipt {
  readonly stream?: string;
  readonly seq?: number;
  readonly duplicate?: boolean;
  readonly error?: ApiError;
}

const CRLF = platform.encodeText('\r\n');
const ASK_AGAIN_MS = 20;
const USUAL_DUPLICATE_WINDOW_MS = 120_000;

export class StreamProducerSession implements ProducerSession {
  readonly #channel: Channel;
  readonly #route: Route;
  readonly #history: SendHistory;
  readonly #settings: Settings;
  /** In the order sent. */
  readonly #unanswered = new TurnoverMap<Outgoing, true>();
  readonly #turns: KeyTurns | undefined;
  /** Those whose turns came with the frame that is being read. */
  readonly #due: Outgoing[] = [];
  /** Once it is set, nothing more is written, and the link ends when all that was written has its answer. */
  #overload: Overload | undefined;
  #isWatching = false;

  constructor(channel: Channel, route: Route, history: SendHistory, settings: Settings) {
    this.#channel = channel;
    this.#route = route;
    this.#history = history;
    this.#settings = settings;
    this.#turns = channel.connection.isClustered || history.hasMetOverload ? new KeyTurns() : undefined;
  }

  send(messages: readonly Outgoing[]): void {
    const turns = this.#turns;
    this.#sendNow(turns ? messages.filter((message) => turns.take(message)) : messages);
  }

  #sendNow(messages: readonly Outgoing[]): void {
    // These wait for the next link, where they cannot be stored without a receipt.
    if (!this.#channel.isOpen || this.#overload) return;
    for (const message of messages) this.#write(message);
    this.#channel.connection.flush();
    if (!this.#isWatching) this.#watch();
  }

  #subjectOf({ topic }: Outgoing): string {
    return topic ?? this.#route.subject;
  }

  #write(message: Outgoing): void {
    const { outbox, maxPayload } = this.#channel.connection;
    const { keyHeader, dedupeResends } = this.#settings;
    const original = (message.origin as StreamDelivery | undefined)?.headers();
    const id = message.dedupId ?? (dedupeResends ? this.#history.idOf(message) : undefined);
    const headers = platform.encodeText(writeHeaders(message, keyHeader, id, original));
    const size = headers.length + message.data.length;
    if (size > maxPayload) {
      // The server would drop the connection.
      this.#refuse(message, permanent(limitExceeded("The message's size, with headers,", size, maxPayload)));
      return;
    }
    this.#unanswered.set(message, true);
    const subject = this.#subjectOf(message);
    const replyTo = this.#channel.expectReply(subject, {
      resolve: (reply) => {
        this.#answered(message, reply);
        if (this.#overload?.dropped.size === this.#unanswered.size) throw overloaded();
      },
      reject: (error) => this.#refuse(message, error),
    });
    const target = `PUB ${subject} ${replyTo}`;
    outbox.writeText(
      headers.length > 0 ? `H${target} ${headers.length} ${size}\r\n` : `${target} ${size}\r\n`,
    );
    outbox.write(headers);
    outbox.write(message.data);
    outbox.write(CRLF);
  }

  #answered(message: Outgoing, reply: Reply): void {
    if (reply.status.startsWith('429')) {
      this.#history.hasMetOverload = true;
      (this.#overload ??= new Overload()).dropped.add(message);
      return;
    }
    if (reply.status) {
      if (this.#expectsStream(message)) throw this.#unconfirmed('CONNECTION_FAILED', message);
      this.#refuse(message, notHeld(this.#subjectOf(message)));
      return;
    }
    const { stream, seq, duplicate, error }: Receipt = readAnswer(reply);
    if (error?.err_code === DUPLICATE_UNDER_WAY && message.isPending) {
      this.#channel.link.after(ASK_AGAIN_MS, () => this.#sendNow([message]));
    } else if (error) {
      const refusal = describeRefusal('the message', error);
      if (isPassing(error) && message.isPending) throw refusal;
      this.#refuse(message, refusal);
    } else if (stream && seq) {
      if (message.mayRepeatSince !== undefined && !duplicate)
        this.#checkWindow(stream, message.mayRepeatSince);
      this.#history.wasConfirmed = true;
      if (this.#overload && !duplicate)
        for (const each of this.#overload.overtakenBy(message, this.#unanswered.keys()))
          this.#refuse(each, overtaken());
      this.#forget(message);
      message.stored(messageId(stream, seq));
    } else {
      this.#refuse(message, this.#unconfirmed('PROTOCOL_ERROR', message));
    }
  }

  /** A stream that has no leader does not answer either. */
  #expectsStream(message: Outgoing): boolean {
    const { subject, streams } = this.#route;
    if (!streams) return true;
    if (streams.length === 0) return this.#history.wasConfirmed && !isWildcard(subject);
    return streams.some(({ subjects }) => subjects?.some((each) => overlap(each, this.#subjectOf(message))));
  }

  #checkWindow(stream: string, mayRepeatSince: number): void {
    const window = this.#route.streams?.find(({ name }) => name === stream)?.duplicate_window;
    const windowMs = window ? window / NANOS_PER_MS : USUAL_DUPLICATE_WINDOW_MS;
    if (Date.now() - mayRepeatSince <= windowMs || this.#history.hasWarnedOfLateRepeat) return;
    this.#history.hasWarnedOfLateRepeat = true;
    const what = `A send with onceFor was repeated later than the duplicate window of the stream ${stream}`;
    const advice = `so it may be stored twice. Raise the stream's duplicate_window above ${windowMs} ms`;
    this.#channel.link.warn(new MillraceError('LIMIT_EXCEEDED', `${what}, ${advice}`));
  }

  #refuse(message: Outgoing, error: MillraceError): void {
    this.#forget(message);
    message.refused(error);
  }

  #forget(message: Outgoing): void {
    this.#unanswered.delete(message);
    const next = this.#turns?.pass(message);
    if (next && this.#due.push(next) === 1)
      void Promise.resolve().then(() => this.#sendNow(this.#due.splice(0)));
  }

  #watch(): void {
    const [oldest] = this.#unanswered.keys();
    this.#isWatching = oldest !== undefined;
    if (!oldest) return;
    this.#channel.whenOverdue(() => {
      if (this.#unanswered.has(oldest)) throw this.#unconfirmed('TIMEOUT', oldest);
      this.#watch();
    });
  }

  #unconfirmed(code: 'CONNECTION_FAILED' | 'PROTOCOL_ERROR' | 'TIMEOUT', message: Outgoing): MillraceError {
    const causes = 'The stream may be gone or have no leader, or a plain subscriber may have answered';
    const subject = show(this.#subjectOf(message));
    return new MillraceError(code, `No stream confirmed a message to ${subject}. ${causes}`);
  }
}
