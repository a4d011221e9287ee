import type { Envelope } from '../state/envelope.js';

/** Hands messages to the user: to a listener, to a batch listener, or to those who pull. */
export interface Dispatcher {
  /** How many messages have left the queue for a batch that has not been handed out. */
  readonly gathered: number;
  /** Hands out what it can. Runs as the drain task. */
  drain(): void;
  /** Gives up those of the gathered that match. Any that it does not return are back in the queue or still its own. */
  takeGathered(matches: (envelope: Envelope) => boolean): Envelope[];
  /** The consumer is closing. */
  stop(cause: unknown): void;
}
