import type { ConsumerSession, Subscription } from '../protocol/consuming.js';
import type { TimeSlice } from '../scheduling/time-slice.js';
import type { Connection } from '../transport/connection.js';
import type { Arrivals } from './arrivals.js';
import type { InHand } from './in-hand.js';
import type { KeyOrder } from './key-order.js';
import type { ReceiverQueue } from './receiver-queue.js';
import type { Reporter } from './reporter.js';
import type { ConsumerSettings } from './settings.js';

export class Counters {
  acked = 0;
  nacked = 0;
  retried = 0;
  deadLettered = 0;
  lostAcks = 0;
  running = 0;
  drains = 0;
  ackBatches = 0;
  reconnects = 0;
}

/** What the stages of one consumer share. */
export interface Parts {
  readonly settings: ConsumerSettings;
  readonly subscription: Subscription;
  readonly connection: Connection<ConsumerSession>;
  readonly arrivals: Arrivals;
  readonly queue: ReceiverQueue;
  readonly keys: KeyOrder;
  readonly inHand: InHand;
  readonly counters: Counters;
  readonly reporter: Reporter;
  readonly slice: TimeSlice;
  /** Asks for a drain. */
  readonly wake: () => void;
}
