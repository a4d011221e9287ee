// Tells an outage downstream from a bad message.
// - A run of failures on more than one message opens the circuit. Those failures, and all while it is open, are free.
// - A message that fails both before and after another's success is at fault itself. Its failures do not lengthen
//   a run, so that a few bad messages left over cannot keep the circuit open for ever.
// - Any other message is not given up while the run may still turn out to be an outage.
import type { Timer } from '../../support/promises.js';
import type { Envelope } from '../state/envelope.js';
import type { Gate } from './gate.js';

export interface CircuitEvents {
  changed(state: 'open' | 'closed'): void;
  probeDue(): void;
  /** Several probes in a row have failed on this message, for want of another. */
  probesOnly(envelope: Envelope): void;
}

const PROBES_BEFORE_DOUBT = 3;

export class CircuitBreaker implements Gate {
  readonly openMs: number;
  readonly #threshold: number;
  readonly #events: CircuitEvents;
  /** The failures in this run that were counted against each message. */
  readonly #charged = new Map<Envelope, number>();
  #runLength = 0;
  #firstFailedId: string | undefined;
  #hasManyFailed = false;
  /** The number of the latest call that has succeeded. */
  #lastSuccess = 0;
  #lastProbed: Envelope | undefined;
  #repeatedProbes = 0;
  #isOpen = false;
  #isProbeDue = false;
  #isStopped = false;
  #timer: Timer | undefined;

  constructor({ failures, openMs }: { failures: number; openMs: number }, events: CircuitEvents) {
    this.#threshold = failures;
    this.openMs = openMs;
    this.#events = events;
  }

  get isOpen(): boolean {
    return this.#isOpen;
  }

  allows(): boolean {
    return !this.#isOpen || this.#isProbeDue;
  }

  started(): void {
    if (this.#isOpen) this.#scheduleProbe();
  }

  succeeded(call: number): void {
    this.#lastSuccess = Math.max(this.#lastSuccess, call);
    if (this.#runLength === 0 && this.#charged.size === 0) return;
    this.#runLength = 0;
    this.#charged.clear();
    this.#firstFailedId = undefined;
    this.#hasManyFailed = false;
    if (!this.#isOpen) return;
    this.#isOpen = false;
    this.#lastProbed = undefined;
    clearTimeout(this.#timer);
    this.#events.changed('closed');
  }

  /** A call threw. If it ran on one message, that has been charged with the failure, which this may undo. */
  failed(envelopes: readonly Envelope[]): void {
    const [first, second] = envelopes;
    // Closing cuts calls short, which says nothing of the thing downstream.
    if (!first || this.#isStopped) return;
    if (!second) this.#charged.set(first, (this.#charged.get(first) ?? 0) + 1);
    if (second || !this.#isAtFault(first)) {
      const id = first.delivery.id();
      this.#hasManyFailed ||= second !== undefined || id !== (this.#firstFailedId ??= id);
      this.#runLength++;
    }
    if (this.#isOpen) this.#probeFailed(first);
    else if (this.#hasManyFailed && this.#runLength >= this.#threshold) this.#open();
  }

  /** Whether a message that has used up its attempts gets another. Other work can still show what is wrong. */
  spares(envelope: Envelope, hasOtherWork: boolean): boolean {
    return !this.#isAtFault(envelope) && (this.#hasManyFailed || hasOtherWork);
  }

  stop(): void {
    this.#isStopped = true;
    clearTimeout(this.#timer);
  }

  #isAtFault({ setbacks }: Envelope): boolean {
    return setbacks !== undefined && setbacks.failures > 1 && this.#lastSuccess > setbacks.firstFailedAfter;
  }

  #open(): void {
    this.#isOpen = true;
    this.#refund();
    this.#scheduleProbe();
    this.#events.changed('open');
  }

  #probeFailed(envelope: Envelope): void {
    this.#refund();
    this.#repeatedProbes = envelope === this.#lastProbed ? this.#repeatedProbes + 1 : 1;
    this.#lastProbed = envelope;
    if (this.#repeatedProbes === PROBES_BEFORE_DOUBT) this.#events.probesOnly(envelope);
  }

  #refund(): void {
    for (const [envelope, failures] of this.#charged) envelope.noteSetback().failures -= failures;
    this.#charged.clear();
  }

  #scheduleProbe(): void {
    this.#isProbeDue = false;
    if (this.#isStopped) return;
    this.#timer = setTimeout(() => {
      this.#isProbeDue = true;
      this.#events.probeDue();
    }, this.openMs);
  }
}
