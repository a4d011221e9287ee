// Tells a consumer that has nothing to do from one that cannot do it.
// Time in which it was told to wait, by a pause or an open circuit, is not held against it.
import { platform } from '#platform';
import type { CircuitBreaker } from './dispatch/circuit-breaker.js';
import type { Intake } from './dispatch/intake.js';
import type { Sources } from './receive/sources.js';
import type { ConsumerSettings } from './settings.js';
import type { Counters } from './state/counters.js';
import type { InFlight } from './state/in-flight.js';
import type { ConsumerHealth } from './status.js';

interface Setup {
  readonly settings: ConsumerSettings;
  readonly counters: Counters;
  readonly inFlight: InFlight;
  readonly intake: Intake;
  readonly sources: Sources;
  readonly circuit: CircuitBreaker | undefined;
  /** How many messages have arrived and not been handed out. */
  readonly waiting: () => number;
}

export class Health {
  readonly #uses: Setup;
  #resumedAt = -Infinity;
  #progressAt = -Infinity;
  #acked = 0;

  constructor(uses: Setup) {
    this.#uses = uses;
  }

  resumed(): void {
    this.#resumedAt = platform.workClock();
  }

  workArriving(): void {
    if (this.#uses.inFlight.size + this.#uses.waiting() === 0) this.#progressAt = platform.workClock();
  }

  /** Called for each batch of settlements, so that an ack needs no clock. */
  settling(): void {
    if (this.#acked === this.#uses.counters.acked) return;
    this.#acked = this.#uses.counters.acked;
    this.#progressAt = platform.workClock();
  }

  /** For a consumer that is open and connected. */
  check(stuckAfterMs: number): ConsumerHealth {
    const { inFlight, intake, sources, circuit, waiting } = this.#uses;
    const now = platform.workClock();
    const hungAfterMs = circuit?.isOpen ? Math.max(stuckAfterMs, circuit.openMs) : stuckAfterMs;
    if (inFlight.some(({ callStartedAt = Infinity }) => now - callStartedAt >= hungAfterMs))
      return { ok: false, status: 'stuck' };
    if (circuit?.isOpen) return { ok: true, status: 'backing-off' };
    if (intake.isHeld('paused')) return { ok: true, status: 'paused' };
    if (now - Math.max(this.#stalledSince(), this.#resumedAt) >= stuckAfterMs)
      return { ok: false, status: 'stuck' };
    const withheld = sources.all.flatMap(({ withholding }) => withholding ?? []);
    if (withheld.some(({ isDeliberate, since }) => !isDeliberate && now - since >= stuckAfterMs))
      return { ok: false, status: 'blocked' };
    if (inFlight.size + waiting() > 0) return { ok: true, status: 'working' };
    return { ok: true, status: withheld.some(({ isDeliberate }) => isDeliberate) ? 'paused' : 'idle' };
  }

  #stalledSince(): number {
    const { settings, inFlight, intake, waiting } = this.#uses;
    const { listener, batchListener, rateLimit, batch, ackGroup } = settings;
    const oldest = Math.min(inFlight.oldest?.since ?? Infinity, intake.blockedSince ?? Infinity);
    if (!(listener ?? batchListener) || waiting() === 0) return oldest;
    // These are waits that the user has asked for.
    const allowedMs = (rateLimit?.perMs ?? 0) + (batchListener ? batch.maxDelayMs : 0) + ackGroup.maxDelayMs;
    return Math.min(oldest, this.#progressAt + allowedMs);
  }
}
