// A partition over one link. It follows the leader without ending the link, unless a socket fails.
// - It fetches ahead by a bounded number of bytes, and makes messages of them only as credit allows.
// - A batch that cannot be read, or a refusal that lasts, stops the partition there, with a warning. It is fetched again
//   now and then.
import type { ConsumerSession, DeliverySink, Oldest, SeekTarget, Silence } from '../../../seam/consuming.js';
import type { Link, Shared } from '../../../seam/link.js';
import { MillraceError, toMillraceError, wrapError } from '../../../support/errors.js';
import { show } from '../../../support/options.js';
import { sleepOn } from '../../../support/promises.js';
import { Refusal } from '../errors.js';
import { messageId } from '../names.js';
import { NO_EPOCH } from '../wire/log-apis.js';
import { measureBacklog, openTransaction, readOldest } from './backlog.js';
import { Cursor } from './cursor.js';
import type { KafkaDelivery } from './delivery.js';
import type { Fetched } from './fetch.js';
import type { Fetcher, FetchingPartition } from './fetcher.js';
import { FinishedOffsets } from './finished.js';
import { type Break, findLeader, type KnownLog, RETENTION_ADVICE } from './leader.js';
import { locate } from './offsets.js';

const LOOK_UP_AFTER_MS = 100;
const REREAD_AFTER_MS = 2000;
/** Refusals that end sooner are a part of any election. */
const LASTING_REFUSAL_MS = 5000;
/** A transaction that is younger than this is no cause for alarm. */
const LONG_TRANSACTION_MS = 5000;

/** The part of a partition that outlives its sessions. */
export interface Lasting extends KnownLog {
  /** With `stopAtEnd`, the first offset that is not wanted. */
  readonly end: number;
  /** Resolves once the group, if there is one, has the cursor as it is now, or a later one. */
  commit(): Promise<void>;
}

export class PartitionSession implements ConsumerSession<KafkaDelivery>, FetchingPartition {
  readonly #link: Link;
  readonly #sink: DeliverySink<KafkaDelivery>;
  readonly #partition: Lasting;
  #fetcher: Shared<Fetcher> | undefined;
  #messages = 0;
  #bytes = 0;
  #isOvertaken = false;
  #lastStable = 0;
  /** Since when an open transaction has kept `lastStable` where it is. */
  #heldSince = Infinity;
  #fault: MillraceError | undefined;
  #refusedSince: number | undefined;
  #lastingRefusal: Refusal | undefined;
  #rereadAt = 0;
  #waits = 0;
  #isStopped = false;

  static async open(
    link: Link,
    sink: DeliverySink<KafkaDelivery>,
    partition: Lasting,
  ): Promise<PartitionSession> {
    const session = new PartitionSession(link, sink, partition);
    await session.#follow();
    return session;
  }

  private constructor(link: Link, sink: DeliverySink<KafkaDelivery>, partition: Lasting) {
    this.#link = link;
    this.#sink = sink;
    this.#partition = partition;
    partition.reading.sessions++;
    link.onEnd(() => {
      partition.reading.sessions--;
      this.stop();
    });
  }

  get #cursor(): Cursor {
    return this.#partition.cursor as Cursor;
  }

  grant(messages: number, bytes: number): void {
    this.#messages += messages;
    this.#bytes += bytes;
    // The core grants in the midst of its own work.
    this.#deliverAfter(Promise.resolve());
  }

  reclaim(messages: number, bytes: number): void {
    this.#messages -= messages;
    this.#bytes -= bytes;
  }

  settle(acks: readonly KafkaDelivery[]): Promise<void> {
    this.#cursor.finish(acks);
    return this.#partition.commit();
  }

  async seek(target: SeekTarget): Promise<void> {
    const { reading, place, name } = this.#partition;
    const offsets = await locate(reading.cluster, this.#link, [place], target);
    this.#restart(new FinishedOffsets(offsets.get(name) as number));
    await this.#partition.commit();
  }

  async backlog(): Promise<number> {
    const { reading, place } = this.#partition;
    const progress = [{ place, finished: this.#cursor.finished }];
    return (await measureBacklog(reading.cluster, this.#link, progress)).messages;
  }

  oldest(): Promise<Oldest | undefined> {
    const { reading, place } = this.#partition;
    return readOldest(reading.cluster, this.#link, [{ place, finished: this.#cursor.finished }]);
  }

  explainSilence(): Promise<Silence> {
    const undelivered = Math.max(0, this.#lastStable - this.#cursor.next);
    const isHeld = undelivered === 0 && performance.now() - this.#heldSince >= LONG_TRANSACTION_MS;
    if (!isHeld) return Promise.resolve({ undelivered });
    const reason = new MillraceError('TIMEOUT', openTransaction(this.#partition.name, this.#lastStable));
    return Promise.resolve({ undelivered, withholding: { reason, isDeliberate: false } });
  }

  hasReachedEnd(): Promise<boolean> {
    return Promise.resolve(this.#cursor.finished.first >= this.#partition.end);
  }

  stop(): void {
    this.#isStopped = true;
    this.#fetcher?.connection.remove(this);
  }

  /** What is unsettled lies beyond the commit, so the next owner gets it. */
  leave(): Promise<void> {
    return Promise.resolve();
  }

  /** A group's commits are deleted by its membership, and a non-durable consumer has none. */
  unsubscribe(): Promise<void> {
    return Promise.resolve();
  }

  want(): ReturnType<FetchingPartition['want']> {
    const cursor = this.#cursor;
    const { place, reading, leaderEpoch, topicId } = this.#partition;
    const { fetchAt: offset } = cursor;
    if (!this.#hasRoom || performance.now() < this.#rereadAt) return undefined;
    const receive = (fetched: Fetched): boolean => {
      // Otherwise it has moved meanwhile, and this answers a question that it no longer has.
      if (cursor === this.#cursor && cursor.fetchAt === offset) this.#receive(fetched);
      return cursor.fetchAt > offset;
    };
    return { ...place, topicId, leaderEpoch, offset, maxBytes: reading.fetchBytes, receive };
  }

  get #hasRoom(): boolean {
    return this.#cursor.waitingBytes < this.#partition.reading.fetchBytes;
  }

  #receive(fetched: Fetched): void {
    if (fetched.error !== 0) {
      this.#onRefused(new Refusal(`to read ${show(this.#partition.name)}`, fetched.error));
      return;
    }
    this.#refusedSince = this.#lastingRefusal = undefined;
    this.#noteBounds(fetched);
    const loading = this.#cursor.add(fetched);
    if (loading) this.#deliverAfter(loading);
    else this.#deliver();
    if (!this.#hasRoom) this.#fetcher?.connection.stir();
  }

  #onRefused(refusal: Refusal): void {
    this.#refusedSince ??= performance.now();
    if (performance.now() - this.#refusedSince >= LASTING_REFUSAL_MS) this.#lastingRefusal = refusal;
    this.#reportFault();
    this.#inBackground(this.#recover(refusal));
  }

  #noteBounds({ logStart, lastStable, highWatermark }: Fetched): void {
    if (lastStable >= highWatermark) this.#heldSince = Infinity;
    else if (lastStable !== this.#lastStable || this.#heldSince === Infinity)
      this.#heldSince = performance.now();
    this.#lastStable = lastStable;

    const { finished, next } = this.#cursor;
    const wasOvertaken = this.#isOvertaken;
    this.#isOvertaken = finished.first < Math.min(logStart, next);
    if (!this.#isOvertaken || wasOvertaken) return;
    const text = `Kafka has deleted the unfinished message ${messageId(this.#partition.place, finished.first)}`;
    const risk = 'It is lost if this consumer closes, or gives the partition up, before it has finished';
    this.#link.warn(new MillraceError('LIMIT_EXCEEDED', `${text}. ${risk}. ${RETENTION_ADVICE}`));
  }

  /** Nothing is delivered until the last such wait is over. */
  #deliverAfter(wait: Promise<unknown>): void {
    this.#waits++;
    this.#inBackground(
      wait.then(() => {
        this.#waits--;
        this.#deliver();
      }),
    );
  }

  #deliver(): void {
    if (this.#isStopped || this.#waits > 0) return;
    const cursor = this.#cursor;
    const { first } = cursor.finished;
    const deliveries = cursor.take(this.#messages, this.#bytes);
    this.#messages -= deliveries.length;
    for (const { size } of deliveries) this.#bytes -= size;
    // A non-durable consumer need never ack.
    if (!this.#partition.reading.spec.durable) cursor.finished.add(first, cursor.next);
    // No ack will come for markers and gaps.
    else if (cursor.finished.first > first) void this.#partition.commit();
    this.#reportFault();
    if (deliveries.length > 0) this.#sink.deliver(deliveries);
    if (this.#hasRoom) this.#fetcher?.connection.wake();
  }

  #reportFault(): void {
    const fault = this.#lastingRefusal ?? this.#cursor.fault;
    if (fault === this.#fault) return;
    this.#fault = fault;
    const context = `${show(this.#partition.name)} cannot go on, and nothing in it is skipped`;
    this.#sink.withheld(fault && { reason: wrapError(fault.code, context, fault), isDeliberate: false });
    if (!fault) return;
    this.#rereadAt = Infinity;
    this.#link.after(REREAD_AFTER_MS, () => {
      this.#rereadAt = 0;
      this.#fetcher?.connection.wake();
    });
  }

  /** Leaves the fetcher until it has found the leader again. */
  async #recover(refusal: Refusal): Promise<void> {
    const former = this.#fetcher;
    former?.connection.remove(this);
    if (refusal.verdict !== 'passing') throw refusal;
    await sleepOn(this.#link, LOOK_UP_AFTER_MS);
    await this.#follow(refusal.reason === 'OFFSET_OUT_OF_RANGE');
    former?.release();
  }

  async #follow(isOutOfRange = false): Promise<void> {
    const partition = this.#partition;
    const cursor = this.#cursor;
    const { leader, topicId, logBreak } = await findLeader(this.#link, partition, isOutOfRange);
    partition.topicId = topicId;
    partition.leaderEpoch = leader.epoch;
    if (logBreak && cursor === this.#cursor) this.#mend(logBreak);
    if (topicId && partition.reading.noteTopicId(partition.place, topicId)) this.#sink.topicRemade();
    this.#fetcher = await partition.reading.fetcherAt(this.#link, leader.url);
    if (!this.#isStopped) this.#fetcher.connection.add(this);
  }

  #mend({ move, offset, warning }: Break): void {
    const cursor = this.#cursor;
    this.#link.warn(warning);
    if (move === 'skip') {
      cursor.fetchAt = offset;
      cursor.epoch = NO_EPOCH;
    } else {
      cursor.finished.truncate(offset);
      this.#restart(cursor.finished);
      void this.#partition.commit();
    }
  }

  #restart(finished: FinishedOffsets): void {
    this.#partition.cursor = new Cursor(this.#partition.place, finished);
    this.#rereadAt = 0;
    this.#sink.reset();
    this.#fetcher?.connection.wake();
  }

  #inBackground(work: Promise<void>): void {
    work.catch((error: unknown) =>
      this.#link.fail(
        toMillraceError(error, 'CONNECTION_FAILED', `Could not read ${show(this.#partition.name)}`),
      ),
    );
  }
}
