// Gets messages stored, in call order, across reconnects. Producers and dead letters both use it.
// - Every message ends stored, refused, timed out or cut off by closing.
// - At most `maxPendingMessages` await an answer. Those that a lost link left unanswered are sent again.
// - Deadlines never decrease along the line, so one timer serves them all.
import { type SingleLane, singleLane } from '../batch-queue/single-lane.js';
import type { Outgoing, ProducerSession, Publication } from '../seam/publishing.js';
import { Deque } from '../support/deque.js';
import { MillraceError } from '../support/errors.js';
import type { Timer } from '../support/promises.js';
import { Reconnector } from '../transport/reconnector.js';
import type { ConnectionPool } from '../transport/pool.js';

export type Content = Pick<Outgoing, 'data' | 'key' | 'properties' | 'eventTime'>;

export interface PublisherLimits {
  readonly sendTimeoutMs: number;
  readonly maxPendingMessages: number;
}

export interface PublisherEvents {
  warning(error: MillraceError): void;
  /** No retry can help, so the publisher has closed. */
  failed(error: MillraceError): void;
}

interface Pending extends Outgoing {
  readonly round: Round;
  deadline: number;
  sentOn: ProducerSession | undefined;
}

/** The messages published between one flush and the next, of which `left` have no outcome yet. */
interface Round {
  left: number;
  ended?: () => void;
}

export const DEFAULT_LIMITS: PublisherLimits = { sendTimeoutMs: 30_000, maxPendingMessages: 10_000 };
const SOCKET_GRACE_MS = 100;

export class Publisher {
  readonly limits: PublisherLimits;
  readonly #connection: Reconnector<ProducerSession>;
  readonly #batches: SingleLane<Pending>;
  readonly #waiting = new Deque<Pending>();
  readonly #unanswered = new Set<Pending>();
  #round: Round = { left: 0 };
  #earlierRounds: Promise<void> = Promise.resolve();
  #lastStoredAt = -Infinity;
  #timer: Timer | undefined;
  #refusal: MillraceError | undefined;

  constructor(
    publication: Publication,
    settings: ConnectionPool,
    limits: PublisherLimits,
    events: PublisherEvents,
  ) {
    this.limits = limits;
    this.#batches = singleLane<Pending>({
      consumer: (batch) => this.#send(batch),
      onError: (error) =>
        this.#connection.drop(new MillraceError('PROTOCOL_ERROR', 'Sending failed', { cause: error })),
      maxBatchSize: 1000,
      lingerMs: 0,
      logger: settings.settings.logger,
    });
    this.#connection = new Reconnector(settings, (link) => publication.open(link), {
      up: () => {
        // What is still in the BatchQueue would otherwise pass these.
        this.#send([...this.#unanswered]);
      },
      down: () => undefined,
      warning: (error) => events.warning(error),
      failed: (error) => {
        this.#refusal ??= new MillraceError('CLOSED', `The producer has closed: ${error.message}`, {
          cause: error,
        });
        this.#refuseAll(error);
        events.failed(error);
      },
    });
  }

  get isClosed(): boolean {
    return this.#refusal !== undefined;
  }

  async open(): Promise<void> {
    await this.#connection.open();
  }

  publish({ data, key, properties, eventTime }: Content): Promise<string> {
    return new Promise((resolve, reject) => {
      if (this.#refusal) throw this.#refusal;
      const pending: Pending = {
        data,
        key,
        properties,
        eventTime,
        isPending: true,
        round: this.#round,
        deadline: performance.now() + this.limits.sendTimeoutMs,
        sentOn: undefined,
        stored: (id) => {
          if (this.#waiting.length > 0) this.#lastStoredAt = performance.now();
          resolve(id);
          this.#answered(pending);
        },
        refused: (error) => {
          reject(error);
          this.#answered(pending);
        },
      };
      this.#round.left++;
      this.#waiting.push(pending);
      this.#admit();
    });
  }

  /** Resolves once every earlier message has its outcome. */
  flush(): Promise<void> {
    const round = this.#round;
    if (round.left > 0) {
      const ended = new Promise<void>((resolve) => (round.ended = resolve));
      this.#earlierRounds = this.#earlierRounds.then(() => ended);
      this.#round = { left: 0 };
    }
    return this.#earlierRounds;
  }

  /** Rejects every message that has no outcome yet, and closes the socket. Never rejects itself. */
  async close(): Promise<void> {
    this.#refusal ??= new MillraceError('CLOSED', 'The producer is closed');
    this.#refuseAll(
      new MillraceError('CLOSED', 'The producer closed before the broker confirmed this message'),
    );
    await Promise.all([this.#connection.close(SOCKET_GRACE_MS), this.#batches.shutdown()]);
  }

  #admit(): void {
    const { maxPendingMessages, sendTimeoutMs } = this.limits;
    while (this.#waiting.length > 0 && this.#unanswered.size < maxPendingMessages) {
      const pending = this.#waiting.shift() as Pending;
      // Time spent behind messages that were being stored does not count.
      pending.deadline = Math.max(pending.deadline, this.#lastStoredAt + sendTimeoutMs);
      this.#unanswered.add(pending);
      this.#batches.offer(pending);
      this.#timer ??= setTimeout(() => this.#expire(), Math.max(0, pending.deadline - performance.now()));
    }
  }

  #send(messages: readonly Pending[]): void {
    const { session } = this.#connection;
    const unsent = messages.filter((pending) => pending.sentOn !== session && this.#unanswered.has(pending));
    if (!session || unsent.length === 0) return;
    for (const pending of unsent) pending.sentOn = session;
    session.send(unsent);
  }

  #answered(pending: Pending): void {
    if (!this.#unanswered.delete(pending)) return;
    if (this.#unanswered.size === 0) {
      clearTimeout(this.#timer);
      this.#timer = undefined;
    }
    this.#admit();
    if (--pending.round.left === 0) pending.round.ended?.();
  }

  #expire(): void {
    const now = performance.now();
    const text = `The broker did not confirm the message within sendTimeoutMs (${this.limits.sendTimeoutMs})`;
    const error = new MillraceError('TIMEOUT', `${text}. It may or may not be stored`);
    for (const pending of this.#unanswered) {
      if (pending.deadline > now) {
        clearTimeout(this.#timer);
        this.#timer = setTimeout(() => this.#expire(), pending.deadline - now);
        return;
      }
      pending.refused(error);
    }
  }

  #refuseAll(error: MillraceError): void {
    // Each refusal admits one that waited, which this loop then reaches.
    for (const pending of this.#unanswered) pending.refused(error);
  }
}
