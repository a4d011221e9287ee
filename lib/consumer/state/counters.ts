/** A consumer's totals. */
export class Counters {
  received = 0;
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
