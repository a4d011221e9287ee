import { platform } from '#platform';
import type { Delivery } from '../../protocol/consuming.js';
import { EVENT_TIME_HEADER, readHeader, readKey, readProperties } from './headers.js';
import type { Outbox } from './outbox.js';
import { malformed, type RawMessage, readNumber } from './parser.js';

/** What the deliveries from one stream share. */
export interface Origin {
  readonly stream: string;
  readonly keyHeader: string;
}

/** `acking`: an ack is on its way. `void`: its sequence may now name another message, so nothing is sent for it. */
export type Standing = 'held' | 'acking' | 'settled' | 'void';

const DOT = 46;
const SPACE = 32;

// An ack subject is $JS.ACK.[<domain>.<account>.]<stream>.<consumer>, then these numbers, then the count of
// messages pending. The longer form may have further tokens.
const DELIVERIES = 0;
const STREAM_SEQUENCE = 1;
const CONSUMER_SEQUENCE = 2;
const TIMESTAMP = 3;

const dots = new Int32Array(10);

/** Reads one of an ack subject's numbers, less its last `dropDigits` digits. Gives NaN if it is malformed. */
function readAckNumber(bytes: Uint8Array, start: number, end: number, which: number, dropDigits = 0): number {
  let count = 0;
  for (let at = start; at < end && count < dots.length; at++) if (bytes[at] === DOT) dots[count++] = at;
  if (count !== 8 && count !== 10) return NaN;
  const before = count - 5 + which;
  return readNumber(bytes, (dots[before] as number) + 1, (dots[before + 1] as number) - dropDigits);
}

export function messageId(stream: string, sequence: number): string {
  return `${stream}:${sequence}`;
}

/** Offsets into the frame that brought the message. Only its sequence is read before someone asks. */
export class StreamDelivery implements Delivery {
  readonly origin: Origin;
  readonly size: number;
  /** Its place in the stream. */
  readonly sequence: number;
  standing: Standing = 'held';
  readonly #bytes: Uint8Array;
  readonly #subjectStart: number;
  readonly #replyStart: number;
  readonly #replyEnd: number;
  readonly #headersStart: number;
  readonly #dataStart: number;

  constructor(raw: Readonly<RawMessage>, origin: Origin) {
    this.origin = origin;
    this.size = raw.dataEnd - raw.dataStart;
    this.#bytes = raw.bytes;
    this.#subjectStart = raw.subjectStart;
    this.#replyStart = raw.replyStart;
    this.#replyEnd = raw.replyEnd;
    this.#headersStart = raw.headersStart;
    this.#dataStart = raw.dataStart;
    this.sequence = this.#ackNumber(STREAM_SEQUENCE);
    if (!Number.isSafeInteger(this.sequence)) throw malformed('a message with a bad ack subject');
  }

  id(): string {
    return messageId(this.origin.stream, this.sequence);
  }

  topic(): string {
    return platform.decodeText(
      this.#bytes,
      this.#subjectStart,
      this.#bytes.indexOf(SPACE, this.#subjectStart),
    );
  }

  key(): string | undefined {
    return this.#headersStart === this.#dataStart
      ? undefined
      : readKey(this.headers(), this.origin.keyHeader);
  }

  data(): Uint8Array {
    return platform.view(this.#bytes.buffer, this.#bytes.byteOffset + this.#dataStart, this.size);
  }

  properties(): Record<string, string> {
    return readProperties(this.headers(), this.origin.keyHeader);
  }

  publishTime(): number {
    // Nanoseconds are too many digits for a number.
    return this.#ackNumber(TIMESTAMP, 6) || 0;
  }

  eventTime(): number | undefined {
    const text = readHeader(this.headers(), EVENT_TIME_HEADER) ?? '';
    return /^-?\d{1,16}$/.test(text) ? Number(text) : undefined;
  }

  redeliveryCount(): number {
    return (this.#ackNumber(DELIVERIES) || 1) - 1;
  }

  /** Counts the deliveries of one JetStream consumer, from 1. */
  consumerSequence(): number {
    return this.#ackNumber(CONSUMER_SEQUENCE);
  }

  headers(): string {
    return platform.decodeText(this.#bytes, this.#headersStart, this.#dataStart);
  }

  ackSubject(): string {
    return platform.decodeText(this.#bytes, this.#replyStart, this.#replyEnd);
  }

  writeAckSubject(outbox: Outbox): void {
    outbox.write(this.#bytes, this.#replyStart, this.#replyEnd);
  }

  #ackNumber(which: number, dropDigits?: number): number {
    return readAckNumber(this.#bytes, this.#replyStart, this.#replyEnd, which, dropDigits);
  }
}
