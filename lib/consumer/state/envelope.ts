import type { Delivery } from '../../seam/consuming.js';
import type { Timer } from '../../support/promises.js';
import type { Message } from '../message.js';

/** Only a message `in-hand` or `retrying` can be settled. */
export type Stage =
  'queued' | 'in-hand' | 'retrying' | 'dead-lettering' | 'settled' | 'auto-acked' | 'released';

/** All that the consumer knows of one delivery. */
export class Envelope {
  readonly delivery: Delivery;
  /** Its place in the order of arrival. */
  readonly arrival: number;
  /** How often the client itself has redelivered it. */
  readonly localRedeliveries: number;
  stage: Stage = 'queued';
  /** How it counts against the receiver queue's bounds. */
  room: 'queued' | 'reserved' | undefined;
  /** A listener call is under way, whatever the stage. */
  running = false;
  /** Boxed, because a schema may give undefined. Missing until decoded, and under the bytes schema. */
  decoded: { readonly value: unknown } | undefined;
  /** The current attempt's, until the envelope is retired. */
  message: Message<unknown> | undefined;
  /** The ack timeout, or the wait before a retry. */
  timer: Timer | undefined;
  heldKey: string | undefined;
  /** Set if it was settled by a nack. */
  nackDelayMs: number | undefined;

  // Kept by InFlight.
  turn = 0;
  since = 0;
  previous: Envelope | undefined;
  next: Envelope | undefined;

  constructor(delivery: Delivery, arrival: number, localRedeliveries = 0) {
    this.delivery = delivery;
    this.arrival = arrival;
    this.localRedeliveries = localRedeliveries;
  }

  get redeliveryCount(): number {
    return this.delivery.redeliveryCount() + this.localRedeliveries;
  }

  cancelTimer(): void {
    if (this.timer === undefined) return;
    clearTimeout(this.timer);
    this.timer = undefined;
  }
}
