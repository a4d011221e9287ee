// Waking up for a read costs many times what a small message does. So while a peer streams in many small
// writes, the socket rests for a millisecond between reads and takes them together, as a network card would.
// A slower stream never rests, nor does an exchange of requests and answers, whose sends end the streak.

import timers from 'node:timers';

const STREAK_READS = 4;
const STREAK_WITHIN_MS = 1;
const REST_MS = 1;
/** A read this large has paid for its wake-up. */
const LARGE_READ_BYTES = 4096;

// Taken at load, so that a user's fake timers cannot stop the socket.
const realSetTimeout = timers.setTimeout;

interface Pausable {
  pause(): unknown;
  resume(): unknown;
}

export class ReadPacer {
  readonly #socket: Pausable;
  readonly #now: () => number;
  #streak = 0;
  #streakStart = 0;
  #resting = false;

  constructor(socket: Pausable, now: () => number) {
    this.#now = now;
    this.#socket = socket;
  }

  sent(): void {
    this.#streak = 0;
  }

  read(bytes: number): void {
    if (bytes >= LARGE_READ_BYTES) this.#streak = 0;
    else if (this.#streak++ === 0) this.#streakStart = this.#now();
    if (this.#streak < STREAK_READS) return;
    this.#streak = 0;
    if (this.#resting || this.#now() - this.#streakStart > STREAK_WITHIN_MS) return;
    this.#resting = true;
    this.#socket.pause();
    realSetTimeout(this.#wake, REST_MS);
  }

  readonly #wake = (): void => {
    this.#resting = false;
    this.#socket.resume();
  };
}
