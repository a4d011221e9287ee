import type { Counters } from '../state/counters.js';
import type { Envelope } from '../state/envelope.js';
import type { Admission } from './admission.js';
import type { Attempts } from './attempts.js';
import type { CircuitBreaker } from './circuit-breaker.js';
import type { Dispatcher } from './dispatcher.js';
import type { Call } from './interceptors.js';
import type { CallOwner, Slots } from './slots.js';

export interface CallSetup {
  readonly admission: Admission;
  readonly slots: Slots;
  readonly attempts: Attempts;
  readonly circuit: CircuitBreaker | undefined;
  readonly counters: Counters;
}

/** Calls the listener on one message at a time in each slot. */
export class ListenerDispatcher implements Dispatcher, CallOwner<Envelope> {
  readonly gathered = 0;
  readonly #listener: Call;
  readonly #uses: CallSetup;

  constructor(listener: Call, uses: CallSetup) {
    this.#listener = listener;
    this.#uses = uses;
  }

  drain(): void {
    const { admission, slots, attempts, circuit, counters } = this.#uses;
    while (slots.hasFree && admission.hasCandidates && slots.gateAllows) {
      const envelope = admission.next(circuit?.isOpen ?? false);
      if (!envelope) return;
      if (envelope.stage === 'retrying') counters.retried++;
      slots.run(this, envelope, this.#listener, attempts.begin(envelope));
    }
  }

  returned(envelope: Envelope, call: number): void {
    this.#uses.attempts.returned(envelope);
    this.#uses.circuit?.succeeded(call);
  }

  threw(envelope: Envelope, error: unknown): void {
    this.#uses.attempts.failedAlone(envelope, error, this.#uses.admission.hasCandidates);
  }

  takeGathered(): Envelope[] {
    return [];
  }

  stop(): void {
    this.#uses.attempts.stop();
  }
}
