// A non-durable subscription's feed: a private consumer that takes no acks, made anew on each link to start
// after the last message received. The server removes one that is left behind.
import { MillraceError } from '../../../support/errors.js';
import {
  type ConsumerInfo,
  createConsumer,
  deleteConsumer,
  isMadeAnew,
  NANOS_PER_MS,
  type StreamInfo,
} from '../api.js';
import type { StreamDelivery } from './delivery.js';
import { type Feed, type FeedSpec, filterFields, startingAt, unsupported } from './feed.js';
import { randomName } from '../names.js';
import type { NatsSocket } from '../nats/connection.js';
import type { Source } from '../streams.js';

const LINGER_MS = 60_000;

export function createCursor(
  socket: NatsSocket,
  { config }: StreamInfo,
  fields: object,
): Promise<ConsumerInfo> {
  return createConsumer(socket, config.name, `millrace-${randomName()}`, {
    ack_policy: 'none',
    mem_storage: true,
    inactive_threshold: LINGER_MS * NANOS_PER_MS,
    // Under other retention, a consumer must have as many replicas as its stream.
    ...(config.retention === 'limits' && { num_replicas: 1 }),
    ...fields,
  });
}

export class CursorFeed implements Feed {
  readonly stream: string;
  readonly keyHeader: string;
  streamInfo!: StreamInfo;
  info!: ConsumerInfo;
  #filter = {};
  /** The stream sequence to resume from, once known. */
  #next: number | undefined;
  #received = 0;

  constructor({ stream, keyHeader, initialPosition }: FeedSpec) {
    this.stream = stream;
    this.keyHeader = keyHeader;
    this.#next = initialPosition === 'Earliest' ? 1 : undefined;
  }

  async attach(socket: NatsSocket, source: Source): Promise<boolean> {
    const { stream } = source;
    if (stream.config.retention === 'workqueue') {
      throw unsupported(
        `The stream ${this.stream} is a work queue, which only a Durable subscription can read`,
      );
    }
    const before = this.streamInfo as StreamInfo | undefined;
    if (before && isMadeAnew(before, stream)) this.#next = 1;
    this.streamInfo = stream;
    this.#filter = filterFields(socket, source);
    await this.moveTo(socket, Math.min(this.#next ?? Infinity, stream.state.last_seq + 1));
    return false;
  }

  admit(delivery: StreamDelivery): boolean {
    // Nothing is sent twice, so the only way to get a message that went astray is to start again before it.
    if (delivery.consumerSequence() !== this.#received + 1) throw this.missing();
    this.#received++;
    this.#next = delivery.sequence + 1;
    return true;
  }

  missing(): MillraceError {
    return new MillraceError(
      'CONNECTION_FAILED',
      `The cursor in the stream ${this.stream} was lost, and will be resumed`,
    );
  }

  async moveTo(socket: NatsSocket, sequence: number): Promise<void> {
    const previous = this.info as ConsumerInfo | undefined;
    this.#next ??= sequence;
    this.info = await createCursor(socket, this.streamInfo, { ...this.#filter, ...startingAt(sequence) });
    this.#next = sequence;
    this.#received = 0;
    // Its server may be down, so nothing waits for this; failing that, it expires.
    if (previous) deleteConsumer(socket, this.stream, previous.name).catch(() => undefined);
  }
}
