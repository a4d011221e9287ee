// The head of the receiver queue, as the dispatchers see it: tried if it is a crash suspect, and decoded.
// A message that waits for either holds up the line, so that order is kept.
import { toMillraceError } from '../../support/errors.js';
import type { CrashTrials } from '../settle/crash-trials.js';
import type { Envelope } from '../state/envelope.js';
import type { Parts } from '../parts.js';
import type { Settler } from '../settle/settler.js';

type Hold = 'starting' | 'paused' | 'seeking' | 'closing';

export class Intake {
  readonly #parts: Parts;
  readonly #settler: Settler;
  readonly #trials: CrashTrials | undefined;
  readonly #holds = new Set<Hold>();
  #flowing = true;
  /** The message that an asynchronous validator has, or has refused. */
  #validating: { envelope: Envelope; since: number; failure?: { error: unknown } } | undefined;

  constructor(parts: Parts, settler: Settler, trials: CrashTrials | undefined) {
    this.#parts = parts;
    this.#settler = settler;
    this.#trials = trials;
  }

  /** Nothing is handed out unless this is true. */
  get flowing(): boolean {
    return this.#flowing;
  }

  /** A crash suspect is to run alone. */
  get isolating(): boolean {
    return this.#trials?.inSession ?? false;
  }

  /** Since when the line has waited for a validator. */
  get blockedSince(): number | undefined {
    const validating = this.#validating;
    return validating?.envelope === this.#parts.queue.peek() ? validating?.since : undefined;
  }

  isHeld(reason: Hold): boolean {
    return this.#holds.has(reason);
  }

  hold(reason: Hold): void {
    this.#holds.add(reason);
    this.#flowing = false;
  }

  release(reason: Hold): void {
    this.#holds.delete(reason);
    this.#flowing = this.#holds.size === 0;
    this.#parts.wake();
  }

  /** The next message to hand out, still in the queue. If there is none, a drain follows when there is. */
  peek(): Envelope | undefined {
    const { queue, settings } = this.#parts;
    while (this.#flowing) {
      const head = queue.peek();
      if (!head) return undefined;
      const verdict = this.#trials?.judge(head) ?? true;
      if (verdict === false) return undefined;
      if (verdict !== true) this.#settler.reject(head, verdict);
      else if (!settings.decode || head.decoded) return head;
      else if (!this.#decode(head, settings.decode)) return undefined;
    }
    return undefined;
  }

  /** Decodes the message or turns it away. False if that has to wait for a validator. */
  #decode(envelope: Envelope, decode: (data: Uint8Array) => unknown): boolean {
    try {
      if (this.#validating?.envelope === envelope) {
        if (!this.#validating.failure) return false;
        throw this.#validating.failure.error;
      }
      const value = decode(envelope.delivery.data());
      if (value instanceof Promise) {
        void this.#awaitValidator(envelope, value);
        return false;
      }
      envelope.decoded = { value };
    } catch (error) {
      this.#validating = undefined;
      this.#settler.reject(envelope, toMillraceError(error, 'DECODE_FAILED', 'The schema threw'));
    }
    return true;
  }

  async #awaitValidator(envelope: Envelope, result: Promise<unknown>): Promise<void> {
    this.#validating = { envelope, since: this.#parts.slice.recentTime };
    const validating = this.#validating;
    try {
      envelope.decoded = { value: await result };
      if (this.#validating === validating) this.#validating = undefined;
    } catch (error) {
      validating.failure = { error };
    }
    this.#parts.wake();
  }
}
