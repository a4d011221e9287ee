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
  /** Messages that have arrived and not been handed out. */
  queued: number;
  /** Their payload bytes. */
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
  /** True when idle, working or paused. */
  ok: boolean;
  /** `stuck`: a message has been in hand or retrying for `stuckAfterMs`. */
  status: 'idle' | 'working' | 'paused' | 'stuck' | 'disconnected' | 'closed';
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
