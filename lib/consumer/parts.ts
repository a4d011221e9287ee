import type { ConsumerSession, Subscription } from '../seam/consuming.js';
import type { TimeSlice } from '../scheduling/time-slice.js';
import type { Reconnector } from '../transport/reconnector.js';
import type { Arrivals } from './state/arrivals.js';
import type { InFlight } from './state/in-flight.js';
import type { KeyOrder } from './dispatch/key-order.js';
import type { ReceiverQueue } from './receive/receiver-queue.js';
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
  readonly connection: Reconnector<ConsumerSession>;
  readonly arrivals: Arrivals;
  readonly queue: ReceiverQueue;
  readonly keys: KeyOrder;
  readonly inHand: InFlight;
  readonly counters: Counters;
  readonly reporter: Reporter;
  readonly slice: TimeSlice;
  /** Asks for a drain. */
  readonly wake: () => void;
}
