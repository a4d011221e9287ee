// What a redrive must know of a broker beyond consuming and sending. Each is missing where there is nothing to say.
import type { ConsumerSession, Delivery, SubscriptionType } from './consuming.js';
import type { Link } from './link.js';

/** The subscription that keeps dead letters, and records which of them have been moved. */
export const DEAD_LETTER_SUBSCRIPTION = 'dead-letters';

/** One piece of a message that was stored in several, and that could not be joined. */
export interface Part {
  /** The same for all the pieces. */
  readonly of: string;
  readonly index: number;
  readonly count: number;
}

export interface Redriving {
  /** For reading dead letters. Default `'Exclusive'`, which keeps a second run out. */
  readonly subscriptionType?: SubscriptionType;
  /** The time with nothing new after which the backlog tells whether all have come. Default 1,000. */
  readonly quietMs?: number;
  /** Several topics may share one order, which separate producers would not keep. */
  readonly topicsShareOrder?: boolean;
  /** Where subscribing creates a missing topic: rejects with TOPIC_NOT_FOUND if this one is missing. */
  requireTopic?(link: Link, topic: string): Promise<unknown>;
  /** Where topics share their subscriptions' names: the one to use if another topic has taken the usual one. */
  ownSubscription?(topic: string): string;
  /** Where what was handed back comes again out of order: the number that sorts it. */
  positionOf?(delivery: Delivery): number;
  /** Where a session's `backlog` is an estimate: an exact count, in the units of `weightOf`. */
  backlogOf?(session: ConsumerSession): Promise<number>;
  /** How many the backlog counts for this one. Default 1. */
  weightOf?(delivery: Delivery): number;
  partOf?(delivery: Delivery): Part | undefined;
  /** Whether this dead letter holds only the remains of a message, which would pass for a whole one. */
  isRemains?(delivery: Delivery): boolean;
}
