// One partition of a subscription over one link.
// - There is no feed, and so no permit, from the moment that a seek detaches the consumer until it is placed again.
// - Closing the consumer is what hands messages back, those whose nack still waits included.
import type { ConsumerSession, DeliverySink, Nack, SeekTarget } from '../../../../seam/consuming.js';
import type { Link } from '../../../../seam/link.js';
import type { SchemaDefinition } from '../../../../seam/schemas.js';
import { MillraceError, toMillraceError } from '../../../../support/errors.js';
import { invalid } from '../../../../support/options.js';
import { parseAnyTopic, overlap } from '../../names.js';
import { Permits } from '../../permits.js';
import type { Notice } from '../connection.js';
import { comparePlaces, parseId, type Place } from '../ids.js';
import type { MessageFrame } from '../wire/message.js';
import { idAcked } from './acks.js';
import { BrokerConsumer, type BrokerConsumerOwner } from './broker-consumer.js';
import { parseTarget } from './cursor.js';
import type { BinaryDelivery } from './delivery.js';
import { Feed } from './feed.js';
import type { Partition } from './partition.js';
import { watchSilence } from './silence.js';
import type { Start } from './unpacker.js';

export class Session implements ConsumerSession<BinaryDelivery>, BrokerConsumerOwner {
  readonly #link: Link;
  readonly #sink: DeliverySink<BinaryDelivery>;
  readonly #partition: Partition;
  readonly #consumer: BrokerConsumer;
  readonly #permits: Permits;
  readonly #rouseWatch: () => void;
  #feed: Feed | undefined;
  #lastSeek: Promise<unknown> = Promise.resolve();
  #isActive = false;
  #isStopped = false;

  constructor(link: Link, sink: DeliverySink<BinaryDelivery>, partition: Partition) {
    this.#link = link;
    this.#sink = sink;
    this.#partition = partition;
    this.#consumer = new BrokerConsumer(link, partition, this);
    // A non-persistent topic drops what finds no permit, so it cannot wait to learn the size of its messages.
    this.#permits = new Permits(partition.isPersistent ? undefined : 0);
    this.#rouseWatch = watchSilence(link, sink, this.#consumer, () => this.#feed);
  }

  async open(): Promise<void> {
    const partition = this.#partition;
    const { durable, stopAtEnd } = partition.consuming.spec;
    if (durable) partition.chunks.clear();
    const start = await partition.cursor.open(this.#consumer);
    if (stopAtEnd && partition.isPersistent) partition.end ??= (await this.#consumer.bounds()).last;
    this.#startFeed(start);
  }

  message(frame: MessageFrame): void {
    this.#feed?.receive(frame);
  }

  endOfRead(): void {
    this.#feed?.drain();
  }

  notice(notice: Notice): void {
    if (notice.name !== 'activeConsumerChange') return;
    const { isActive = false } = notice.body;
    // The broker has passed all that was unacked to the consumer that took over.
    if (this.#isActive && !isActive) {
      this.#feed?.forget();
      this.#sink.reset();
    }
    this.#sink.active((this.#isActive = isActive));
  }

  detached(): void {
    if (!this.#feed) return;
    this.#feed.stop();
    this.#feed = undefined;
    this.#partition.chunks.clear();
    this.#sink.reset();
  }

  grant(messages: number, bytes: number): void {
    this.#permits.grant(messages, bytes);
    this.#feed?.wake();
  }

  async settle(acks: readonly BinaryDelivery[], nacks: readonly Nack<BinaryDelivery>[]): Promise<void> {
    await this.#feed?.settle(acks, nacks);
  }

  /** Whether the message lies in this partition, as far as its id and topic tell. */
  holds(id: string, topic?: string): boolean {
    if ((parseId(id)?.partition ?? -1) !== (this.#partition.partition ?? -1)) return false;
    return topic === undefined || overlap(parseAnyTopic(topic), this.#partition.topic);
  }

  /** Acks a message that the core does not hold. Does nothing if it lies in another topic or partition. */
  async acknowledgeId(text: string, isCumulative: boolean, topic?: string): Promise<void> {
    const id = parseId(text);
    const acked = id && idAcked(id, isCumulative);
    if (!acked) throw invalid('messageId', 'the id of a Pulsar message', text);
    if (!this.holds(text, topic)) return;
    await this.#lastSeek;
    const entries =
      id.firstChunkMessageId && !isCumulative ? [idAcked(id.firstChunkMessageId, false), acked] : [acked];
    await this.#feed?.acknowledge(
      entries.filter((entry) => entry !== undefined),
      isCumulative,
    );
  }

  checkSeek(target: SeekTarget): Promise<void> {
    return Promise.resolve().then(() => {
      if (!this.#partition.isPersistent) {
        throw new MillraceError('UNSUPPORTED', 'A non-persistent topic stores nothing to seek to');
      }
      this.#partition.consuming.checkTarget(parseTarget(target));
    });
  }

  seek(target: SeekTarget): Promise<void> {
    const seek = this.#seek(target);
    this.#lastSeek = seek.catch(() => undefined);
    return seek;
  }

  async backlog(): Promise<number> {
    const { isPersistent, consuming, cursor } = this.#partition;
    if (!isPersistent) return 0;
    await this.#lastSeek;
    if (consuming.spec.durable) return (await this.#consumer.stats()).backlog ?? 0;
    const bounds = await this.#consumer.bounds();
    const progress = cursor.progress(bounds);
    if (hasReached(progress, bounds.last)) return 0;
    if (progress.ledgerId === bounds.last.ledgerId) return bounds.last.entryId - progress.entryId;
    return Math.max(1, (await this.#consumer.stats()).backlog ?? 0);
  }

  async hasReachedEnd(): Promise<boolean> {
    const { end, cursor } = this.#partition;
    await this.#lastSeek;
    return !end || hasReached(cursor.progress(await this.#consumer.bounds()), end);
  }

  async schema(version: number | undefined): Promise<SchemaDefinition | undefined> {
    await this.#lastSeek;
    return this.#consumer.schema(version);
  }

  stop(): void {
    this.#isStopped = true;
    this.#feed?.stop();
  }

  leave(): Promise<void> {
    return this.#consumer.close();
  }

  async unsubscribe(): Promise<void> {
    await this.#lastSeek;
    await (this.#partition.consuming.spec.durable ? this.#consumer.unsubscribe() : this.leave());
  }

  async #seek(target: SeekTarget): Promise<void> {
    try {
      this.#startFeed(await this.#partition.cursor.seek(this.#consumer, parseTarget(target)));
    } catch (error) {
      // Once detached, only a new link can find out where the subscription is.
      if (!this.#feed) this.#link.fail(toMillraceError(error, 'CONNECTION_FAILED', 'Could not seek'));
      throw error;
    }
  }

  #startFeed(start: Start | undefined): void {
    const { attachment } = this.#consumer;
    const parts = { link: this.#link, sink: this.#sink, partition: this.#partition, permits: this.#permits };
    this.#feed = new Feed({ ...parts, attachment, stirred: this.#rouseWatch }, start);
    if (this.#isStopped) this.#feed.stop();
    else this.#feed.wake();
  }
}

/** An entry id of -1 as the end means that the topic was empty. */
function hasReached(progress: Place, end: Place): boolean {
  return end.entryId < 0 || comparePlaces(progress, end) >= 0;
}
