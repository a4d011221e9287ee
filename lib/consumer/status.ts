import type { MillraceError } from '../support/errors.js';

/** Where a consumer is in its life. */
export type ConsumerState = 'ready' | 'reconnecting' | 'closing' | 'closed';

/** A consumer's totals since it subscribed, and what it holds now. */
export interface ConsumerStats {
  /** Deliveries from the broker, redeliveries included. */
  received: number;
  /** Messages acked by you or by `autoAck`. Dead letters are not among them. */
  acked: number;
  /** Messages nacked, from any cause. */
  nacked: number;
  /** Listener calls that were a second or later attempt. */
  retried: number;
  /** Copies stored in the dead-letter topic. */
  deadLettered: number;
  /** Acks that the broker may never have got. Their messages may come again. */
  lostAcks: number;
  /** Messages in the receiver queue: they have arrived and not been handed out. */
  queued: number;
  /** Messages that wait outside the receiver queue, behind a slow or failing key. */
  waitingForKey: number;
  /** The payload bytes of both kinds. */
  queuedBytes: number;
  /** Listener calls under way. */
  running: number;
  /** Messages running, unsettled, waiting for a retry or being dead-lettered. */
  inHand: number;
  /** Runs of the drain task. */
  drains: number;
  /** Batches of settlements sent. */
  ackBatches: number;
  /** Connections made after the first. */
  reconnects: number;
}

/** What `health()` gives. */
export interface ConsumerHealth {
  /** True when idle, working, paused or backing off. */
  ok: boolean;
  /**
   * `stuck`: for `stuckAfterMs` a message has been in hand or retrying, or nothing has been acked while work waited.
   * `blocked`: for that long the broker has withheld messages. `backing-off`: the circuit is open.
   */
  status: 'idle' | 'working' | 'paused' | 'backing-off' | 'stuck' | 'blocked' | 'disconnected' | 'closed';
}

/** How a consumer's life ended. */
export interface CloseResult {
  /** Messages handed back to the broker. */
  released: number;
  /** Messages still being worked on at `timeoutMs`. Those not settled are delivered again. */
  abandoned: number;
  /** Acks that the broker had not confirmed when the socket closed. */
  unconfirmedAcks: number;
  /** The fault that closed the consumer, if one did. */
  error?: MillraceError;
}
