// Finds the message that keeps killing its process.
// A crash raises the delivery count of everything prefetched, so the count alone names nobody. A message near
// the limit is therefore handed out alone, after the broker has all earlier acks and has recorded the trial.
// Only trials that never ended count against a message.
import { MillraceError, toMillraceError, wrapError } from '../../support/errors.js';
import type { AckQueue } from './ack-queue.js';
import type { Envelope } from '../state/envelope.js';
import type { Parts } from '../parts.js';

/** One could be a coincidence, such as a deploy. */
const CRASHES_OF_POISON = 2;
/** How long other work may hold up a trial, and a trial other work. After that nothing is recorded. */
const PATIENCE_MS = 30_000;

export class CrashTrials {
  readonly #parts: Parts;
  readonly #acks: AckQueue;
  readonly #limit: number;
  readonly #verdicts = new WeakMap<Envelope, true | MillraceError>();
  #trial: { readonly suspect: Envelope; readonly ended: Promise<void> } | undefined;
  /** Patience ran out, so the rest of this run of suspects goes untried. */
  #crowded = false;
  #closed = false;

  constructor(parts: Parts, acks: AckQueue, maxRedeliverCount: number) {
    this.#parts = parts;
    this.#acks = acks;
    this.#limit = maxRedeliverCount;
  }

  /** While true, no retry starts either. */
  get inSession(): boolean {
    return this.#trial !== undefined;
  }

  /** Whether the head of the queue may go on, must wait for a wake-up, or is convicted. */
  judge(head: Envelope): boolean | MillraceError {
    // A batch that gave up puts messages back ahead of the suspect, whose turn comes only after theirs.
    if (this.#trial) return this.#verdicts.get(head) ?? head.arrival < this.#trial.suspect.arrival;
    const isSuspect = this.#isSuspect(head);
    this.#crowded &&= isSuspect;
    if (!isSuspect) return true;
    const verdict = this.#verdicts.get(head) ?? this.#crowded;
    if (verdict) return verdict;
    const ended = this.#try(head).finally(() => {
      this.#trial = undefined;
      this.#parts.wake();
    });
    this.#trial = { suspect: head, ended };
    return false;
  }

  /** Ends a trial under way: closing is no crash. */
  async close(): Promise<void> {
    this.#closed = true;
    this.#parts.inHand.changed();
    await this.#trial?.ended;
  }

  #isSuspect(envelope: Envelope): boolean {
    const { delivery } = envelope;
    return (
      delivery.redeliveryCount() >= Math.max(1, this.#limit - 1) &&
      this.#parts.subscription.takesNacks &&
      // While disconnected, the broker cannot be asked.
      (this.#parts.connection.session?.trials?.mayHaveCrashed(delivery) ?? false)
    );
  }

  #isQuiet(): boolean {
    return !this.#parts.inHand.some(({ running, stage }) => running || stage === 'in-hand');
  }

  /** At the head of the queue or gathered for a batch. One set aside for its key could wait long, so it goes untried. */
  #isNext(suspect: Envelope): boolean {
    return suspect.stage === 'queued' && (!suspect.room || this.#parts.queue.peek() === suspect);
  }

  async #try(suspect: Envelope): Promise<void> {
    const { inHand, arrivals, connection, reporter, wake } = this.#parts;
    const { delivery } = suspect;
    const calledOff = (): boolean => this.#closed || arrivals.isStale(suspect);
    try {
      this.#crowded = !(await inHand.until(() => calledOff() || this.#isQuiet(), PATIENCE_MS));
      await this.#acks.settled();
      if (this.#crowded || calledOff()) return;
      const crashes = (await connection.request(async ({ trials }) => trials?.begin(delivery))) ?? 0;
      if (crashes >= CRASHES_OF_POISON && suspect.redeliveryCount > this.#limit) {
        const reason = `Its consumer died while handling it alone, ${crashes} times in a row`;
        this.#verdicts.set(suspect, new MillraceError('LIMIT_EXCEEDED', reason));
        return;
      }
      this.#verdicts.set(suspect, true);
      wake();
      const survived = (): boolean => !this.#isNext(suspect) && this.#isQuiet();
      this.#crowded = !(await inHand.until(() => calledOff() || survived(), PATIENCE_MS));
      if (arrivals.answer(suspect) === 'wanted')
        await connection.request(async ({ trials }) => trials?.end(delivery));
    } catch (thrown) {
      const error = toMillraceError(thrown, 'CONNECTION_FAILED', 'The request failed');
      reporter.warn(wrapError(error.code, `Could not watch message ${delivery.id()} for crashes`, error));
    } finally {
      if (!this.#verdicts.has(suspect)) this.#verdicts.set(suspect, true);
    }
  }
}
