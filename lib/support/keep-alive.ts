import { platform } from '#platform';
import { type Timer, unrefIf } from './promises.js';

/** A little under the interval, so that a late timer still gives its verdict within twice the interval. */
const PATIENCE = 0.9;

/**
 * Probes a peer that has been silent for an interval, and gives up on one that does not answer.
 * Silence alone never condemns a peer, so timers that fire late, as in a background tab, do no harm.
 */
export class KeepAlive {
  readonly #intervalMs: number;
  readonly #probe: () => void;
  readonly #giveUp: () => void;
  #heardAt = performance.now();
  #awaitingAnswer = false;
  #timer: Timer | undefined;

  constructor(intervalMs: number, probe: () => void, giveUp: () => void) {
    this.#intervalMs = intervalMs;
    this.#probe = probe;
    this.#giveUp = giveUp;
    this.#checkIn(intervalMs);
  }

  heard(): void {
    this.#heardAt = performance.now();
    this.#awaitingAnswer = false;
  }

  stop(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
  }

  #checkIn(delayMs: number): void {
    // Whether the process stays alive is up to the socket.
    this.#timer = unrefIf(
      true,
      setTimeout(() => this.#check(), delayMs),
    );
  }

  #check(): void {
    const remainingMs = this.#heardAt + this.#intervalMs - performance.now();
    if (this.#awaitingAnswer) {
      // If the event loop was blocked, the answer may be waiting in the socket: let it be read first.
      platform.nextTurn(() => this.#judge());
    } else if (remainingMs > 1) {
      this.#checkIn(remainingMs);
    } else {
      this.#awaitingAnswer = true;
      this.#checkIn(this.#intervalMs * PATIENCE);
      this.#probe();
    }
  }

  #judge(): void {
    if (this.#timer === undefined) return;
    if (this.#awaitingAnswer) this.#giveUp();
    else this.#check();
  }
}
