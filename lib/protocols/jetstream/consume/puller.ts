// Turns credit into pulls on one JetStream consumer.
// - Credit is in the pool or in exactly one open pull, and a pull returns what it has left exactly once.
// - Each pull has its own inbox, because only that tells which pull a message came from.
// - Some pulls end without a word, so one that misses its heartbeats is ended here.
// - Only a pull for a single message has no byte limit, and at most one of those is open.
import { platform } from '#platform';
import { MillraceError, toMillraceError } from '../../../support/errors.js';
import { type ConsumerInfo, findConsumer, isMadeAnew, NANOS_PER_MS } from '../api.js';
import { ackPrefixLength, StreamDelivery } from './delivery.js';
import type { Feed } from './feed.js';
import { PIN_HEADER, readHeader, readStatus } from '../headers.js';
import type { NatsSocket } from '../nats/connection.js';
import type { RawMessage } from '../nats/parser.js';
import { type Credit, largestCost, type PullSize, sizePull } from './pull-size.js';

/** The session, as its pullers see it. */
export interface CreditPool extends Credit {
  /** The part of the window that one puller may tie up. */
  readonly share: Readonly<Credit>;
  readonly isPulling: boolean;
  readonly arrived: StreamDelivery[];
  /** Gives every puller the chance to pull. */
  spend(): void;
  pinChanged(): void;
}

/** Its credit is what it has left. */
interface Pull extends Credit {
  readonly sid: number;
  readonly pin: string | undefined;
  /** What is left of `max_bytes`, against which the server also counts subjects and headers. */
  room: number;
  /** The same for every message of a pull, as one consumer on one server answers it. */
  ackPrefix: number;
  isFresh: boolean;
  silentBeats: number;
}

/** How long a pull may wait to be given the pin. */
export const PIN_BID_MS = 120;

const BEATS_PER_PULL = 6;
const MIN_BEAT_MS = 250;
const POLL_MS = 500;
/** A consumer that is changing servers can look deleted for a moment. */
const POLLS_UNTIL_MISSING = 3;
const MAX_DRAIN_MS = 400;
const MAX_CLAIM_RENEWAL_MS = 60_000;

export class Puller {
  readonly feed: Feed;
  /** Counts the changes of leader that the server has told of. */
  leaderChanges = 0;
  readonly #socket: NatsSocket;
  readonly #pool: CreditPool;
  readonly #pulls = new Set<Pull>();
  /** What the next message is expected to count against `max_bytes`. */
  #nextCost = 0;
  #last: StreamDelivery | undefined;
  #isWatching = false;
  /** Set while no pull is sent until the consumer's state has been seen. */
  #stopPolling: (() => void) | undefined;
  #timesMissing = 0;
  #hasWarned = false;

  constructor(socket: NatsSocket, pool: CreditPool, feed: Feed) {
    this.feed = feed;
    this.#socket = socket;
    this.#pool = pool;
    this.#keepClaim();
    if (this.#isStandby) this.#poll();
  }

  /** Opens as many pulls as the pool allows. The caller flushes. */
  pull(): void {
    const pool = this.#pool;
    const socket = this.#socket;
    while (pool.messages > 0 && pool.bytes > 0 && !this.#stopPolling && !socket.isLameDuck) {
      let allowed = pool.share.messages;
      for (const pull of this.#pulls) allowed -= pull.messages;
      const available = { messages: Math.min(pool.messages, allowed), bytes: pool.bytes };
      const { config, num_ack_pending } = this.feed.info;
      // A redelivery that does not fit loses its place. So while they may be coming, allow for the largest.
      const mayRedeliver = (this.#last?.redeliveryCount() ?? num_ack_pending) > 0;
      const cost = Math.max(this.#nextCost, mayRedeliver ? largestCost(socket) : 0);
      const size = sizePull(available, pool.share.bytes, cost, config, socket);
      if (size.messages < 1 || this.#pulls.size >= (this.#lacksPin ? 1 : size.maxOpen)) return;
      this.#open(size);
    }
  }

  /**
   * Ends every pull, once the pool has stopped pulling. A pull cannot be cancelled, and what the server sends
   * to an inbox that has gone is lost until its lease ends. So first wait until nothing is on its way.
   */
  async drain(): Promise<void> {
    const deadline = performance.now() + MAX_DRAIN_MS;
    try {
      while (this.#pulls.size > 0 && performance.now() < deadline) {
        const before = this.#last;
        const info = await this.#fetchInfo();
        // The refusal of a malformed pull queues behind the consumer's deliveries.
        if (info) await this.#askNow('{');
        if (!info?.num_pending && this.#last === before) break;
      }
      if (this.#pulls.size === 0) return;
      for (const { sid } of this.#pulls) this.#socket.unsubscribe(sid);
      // This makes the server notice. Otherwise it would spend the first message handed back on a dead pull.
      await this.#fetchInfo();
    } finally {
      for (const pull of this.#pulls) this.#end(pull);
    }
  }

  get #lacksPin(): boolean {
    return this.feed.info.config.priority_policy === 'pinned_client' && !this.feed.pin;
  }

  /** A standby keeps no pull waiting: each would make the server shuffle the messages that are handed back. */
  get #isStandby(): boolean {
    const { priority_groups, num_pending, num_ack_pending } = this.feed.info;
    return (
      this.#lacksPin &&
      (Boolean(priority_groups?.[0]?.pinned_client_id) || num_pending + num_ack_pending === 0)
    );
  }

  get #beatMs(): number {
    return Math.max(this.#socket.link.keepAliveMs / 3, MIN_BEAT_MS);
  }

  get #subject(): string {
    return `$JS.API.CONSUMER.MSG.NEXT.${this.feed.stream}.${this.feed.info.name}`;
  }

  #request(fields: object): string {
    return JSON.stringify({
      ...fields,
      group: this.feed.info.config.priority_groups?.[0],
      id: this.feed.pin,
    });
  }

  #open({ messages: batch, bytes, maxBytes }: PullSize): void {
    const { max_expires = Infinity } = this.feed.info.config;
    const lifeMs = this.#lacksPin ? PIN_BID_MS : this.#beatMs * BEATS_PER_PULL;
    const beat = Math.floor(Math.min(lifeMs * NANOS_PER_MS, max_expires) / BEATS_PER_PULL);
    const request = { batch, max_bytes: maxBytes, idle_heartbeat: beat, expires: beat * BEATS_PER_PULL };
    const pull: Pull = {
      sid: this.#socket.ask(this.#subject, this.#request(request), (message) => {
        pull.silentBeats = 0;
        // Anyone can store a message that looks like a status, but only the server gives one an ack subject.
        if (message.replyEnd > message.replyStart) this.#take(pull, message);
        else
          this.#heed(pull, platform.decodeText(message.frame.bytes, message.headersStart, message.dataStart));
      }),
      pin: this.feed.pin,
      messages: batch,
      bytes,
      room: maxBytes ?? -1,
      ackPrefix: 0,
      isFresh: true,
      silentBeats: 0,
    };
    this.#pool.messages -= batch;
    this.#pool.bytes -= bytes;
    this.#pulls.add(pull);
    if (!this.#isWatching) this.#watch();
  }

  #take(pull: Pull, raw: Readonly<RawMessage>): void {
    if (pull.isFresh) pull.ackPrefix = ackPrefixLength(raw);
    const delivery = new StreamDelivery(raw, this.feed, pull.ackPrefix);
    if (pull.isFresh) {
      pull.isFresh = this.#hasWarned = false;
      if (this.#lacksPin) this.#setPin(readHeader(delivery.headers(), PIN_HEADER));
    }
    if (this.feed.admit(delivery, this.#socket)) {
      pull.bytes -= delivery.size;
      this.#pool.arrived.push(delivery);
    } else {
      this.#pool.messages++;
    }
    this.#last = delivery;
    this.#nextCost =
      raw.subjectEnd - raw.subjectStart + raw.replyEnd - raw.replyStart + raw.dataEnd - raw.headersStart;
    pull.room -= this.#nextCost;
    if (--pull.messages === 0 || pull.room === 0) this.#end(pull);
  }

  #heed(pull: Pull, headers: string): void {
    const status = readStatus(headers);
    if (status.startsWith('100')) {
      this.#hasWarned = false;
      return;
    }
    // On a replicated consumer a status can overtake messages, so the pull stays open for those that it counts.
    const unused = Math.min(pull.messages, Number(readHeader(headers, 'Nats-Pending-Messages') ?? NaN));
    if (unused >= 0 && unused < pull.messages) {
      pull.messages -= unused;
      this.#pool.messages += unused;
    } else {
      this.#end(pull);
    }

    if (/Exceeds MaxBytes/i.test(status)) {
      if (pull.isFresh && !this.#pulls.has(pull)) this.#nextCost = Infinity;
    } else if (status.startsWith('423')) {
      if (pull.pin === this.feed.pin) this.#setPin(undefined);
      this.#poll();
    } else if (!/^408|Batch Completed/i.test(status)) {
      if (/Leadership/i.test(status)) this.leaderChanges++;
      else if (!/Shutdown|Deleted/i.test(status)) this.#warnOfPull(`was answered with ${status}`);
      this.#poll();
    } else if (this.#lacksPin && !this.#pulls.has(pull)) {
      this.#poll();
    }
  }

  #end(pull: Pull): void {
    if (!this.#pulls.delete(pull)) return;
    this.#pool.messages += pull.messages;
    this.#pool.bytes += pull.bytes;
    this.#socket.unsubscribe(pull.sid);
    this.#socket.forget(pull.sid);
  }

  #setPin(pin: string | undefined): void {
    this.feed.pin = pin;
    this.#pool.pinChanged();
  }

  #watch(): void {
    this.#isWatching = this.#pulls.size > 0;
    if (!this.#isWatching) return;
    this.#socket.link.after(this.#beatMs, () => {
      for (const pull of this.#pulls) pull.silentBeats++;
      if (this.#silentPulls().length > 0) void this.#inspect();
      this.#watch();
    });
  }

  #silentPulls(): Pull[] {
    return [...this.#pulls].filter(({ silentBeats }) => silentBeats > 2);
  }

  #poll(): void {
    this.#stopPolling ??= this.#socket.link.after(POLL_MS, () => {
      this.#stopPolling = undefined;
      if (this.#pool.isPulling) void this.#inspect();
      this.#poll();
    });
  }

  /** Whatever was merely held up, by the network or a blocked event loop, arrives before this answer. */
  async #inspect(): Promise<void> {
    const consumer = this.feed.info;
    try {
      const info = await this.#fetchInfo();
      if (!this.#pool.isPulling || consumer.name !== this.feed.info.name) return;
      if (!info) {
        if (++this.#timesMissing >= POLLS_UNTIL_MISSING) this.#socket.link.fail(this.feed.missing());
        this.#poll();
      } else if (isMadeAnew(consumer, info)) {
        this.#socket.link.fail(
          new MillraceError('CONNECTION_FAILED', `The durable ${info.name} was replaced`),
        );
      } else {
        this.#resume(info);
      }
    } catch (error) {
      this.#warn(toMillraceError(error, 'PROTOCOL_ERROR', 'Could not inspect the consumer'));
    }
  }

  #resume(info: ConsumerInfo): void {
    this.feed.info = info;
    this.#timesMissing = 0;
    for (const pull of this.#silentPulls()) {
      this.#end(pull);
      this.#warnOfPull('went unanswered, as happens when its leader changes or it has max_waiting pulls');
    }
    this.#stopPolling?.();
    this.#stopPolling = undefined;
    if (this.#isStandby) this.#poll();
    this.#pool.spend();
  }

  /** Only pulls keep a pin, or a consumer that expires. With no credit to spend, send one that nothing fits. */
  #keepClaim(): void {
    const { inactive_threshold, priority_timeout } = this.feed.info.config;
    const claimMs = Math.min(inactive_threshold || Infinity, priority_timeout || Infinity) / NANOS_PER_MS;
    if (claimMs === Infinity) return;
    this.#socket.link.after(Math.min(claimMs / 4, MAX_CLAIM_RENEWAL_MS), () => {
      const { pin } = this.feed;
      this.#keepClaim();
      if (!pin && (this.#pulls.size > 0 || this.#lacksPin)) return;
      this.#askNow(this.#request({ batch: 1, max_bytes: 1, expires: NANOS_PER_MS })).then(
        (status) => {
          if (status.startsWith('423') && pin === this.feed.pin) this.#setPin(undefined);
        },
        () => undefined, // A consumer that does not answer shows in the next real pull.
      );
    });
  }

  async #askNow(pull: string): Promise<string> {
    const reply = this.#socket.request(this.#subject, pull);
    this.#socket.outbox.flush();
    return (await reply).status;
  }

  #fetchInfo(): Promise<ConsumerInfo | undefined> {
    return findConsumer(this.#socket, this.feed.stream, this.feed.info.name);
  }

  #warnOfPull(what: string): void {
    this.#warn(
      new MillraceError('CONNECTION_FAILED', `A pull from ${this.feed.info.name} ${what}; trying again`),
    );
  }

  /** Once, until the consumer is heard from again. */
  #warn(error: MillraceError): void {
    if (!this.#hasWarned) this.#socket.link.warn(error);
    this.#hasWarned = true;
  }
}
