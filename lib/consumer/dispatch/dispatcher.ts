/** Hands messages to the user: to a listener, or to those who pull. */
export interface Dispatcher {
  /** Hands out what it can. Runs as the drain task. */
  drain(): void;
  /** Puts messages that it has gathered and not handed out back in the queue. */
  putBack?(): void;
  /** The consumer is closing. */
  stop(cause: unknown): void;
}
