// A non-durable subscription's feed: a private consumer that takes no acks, made anew on each link to start
// after the last message received.
import type { SeekTarget } from '../../../seam/consuming.js';
import { MillraceError } from '../../../support/errors.js';
import { type Api, type ConsumerInfo, type StreamInfo, unsupported } from '../api.js';
import type { Holding } from '../streams.js';
import type { StreamDelivery } from './delivery.js';
import { type Feed, filterFields, Incarnation } from './feed.js';
import { createCursor, startFields, startingAt } from './positions.js';

export class CursorFeed implements Feed {
  readonly stream: string;
  readonly keyHeader: string;
  readonly arrived: StreamDelivery[] = [];
  streamInfo: StreamInfo | undefined;
  info!: ConsumerInfo;
  /** How many messages the present cursor has brought. */
  received = 0;
  /** The stream sequence to resume from, once known. */
  next: number | undefined;
  readonly #initialPosition: SeekTarget;
  #streamIncarnation: Incarnation | undefined;
  #filter = {};

  constructor(stream: string, keyHeader: string, initialPosition: SeekTarget) {
    this.stream = stream;
    this.keyHeader = keyHeader;
    this.#initialPosition = initialPosition;
  }

  async attach(api: Api, holding: Holding): Promise<boolean> {
    const { info } = holding;
    if (info?.config.retention === 'workqueue') {
      throw unsupported(
        `The stream ${this.stream} is a work queue, which only a Durable subscription can read`,
      );
    }
    if (info && this.#streamIncarnation?.isReplacedBy(info, api.connection)) this.next = 1;
    this.#streamIncarnation = info && new Incarnation(info, api.connection);
    this.streamInfo = info;
    this.#filter = filterFields(api.connection, holding);
    if (this.next === undefined) {
      await this.#replace(api, startFields(this.#initialPosition, holding));
      this.next = this.info.delivered.stream_seq + 1;
    } else {
      await this.moveTo(api, Math.min(this.next, (info?.state.last_seq ?? Infinity) + 1));
    }
    return false;
  }

  admit(delivery: StreamDelivery): boolean {
    // Nothing is sent twice, so the only way to get a message that went astray is to start again before it.
    if (delivery.consumerSequence() !== this.received + 1) throw this.missing();
    this.received++;
    this.next = delivery.sequence + 1;
    return true;
  }

  voidAll(): void {
    this.arrived.length = 0;
  }

  missing(): MillraceError {
    return new MillraceError(
      'CONNECTION_FAILED',
      `The cursor in the stream ${this.stream} was lost, and will be resumed`,
    );
  }

  async moveTo(api: Api, sequence: number): Promise<void> {
    await this.#replace(api, startingAt(sequence));
    this.next = sequence;
  }

  async #replace(api: Api, start: object): Promise<void> {
    const previous = this.info as ConsumerInfo | undefined;
    const stream = { name: this.stream, info: this.streamInfo };
    this.info = await createCursor(api, stream, { ...this.#filter, ...start });
    this.received = 0;
    // Its server may be down, so nothing waits for this; failing that, it expires.
    if (previous) api.deleteConsumer(this.stream, previous.name).catch(() => undefined);
  }
}
