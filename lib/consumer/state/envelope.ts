//   queued -> in-hand <-> retrying        Any of these three can go on to dead-lettering or settled,
//   dead-lettering -> settled             and all that is unsettled when the consumer closes is released.
import type { Delivery } from '../../seam/consuming.js';
import type { MillraceError } from '../../support/errors.js';
import { type Timer, unrefIf } from '../../support/promises.js';
import type { Message } from '../message.js';
import type { KeyLine } from './key-line.js';
import type { Origin } from './origin.js';

export type Stage =
  'queued' | 'in-hand' | 'retrying' | 'dead-lettering' | 'settled' | 'auto-acked' | 'released';

/** What only a message that meets trouble needs. */
export class Setbacks {
  /** Failed calls that count against `retry.maxAttempts`. */
  failures = 0;
  /** How many calls had started at the first of those. */
  firstFailedAfter = 0;
  /** How often the client itself has redelivered it. */
  localRedeliveries = 0;
  /** Its place among those that wait for a slot, if not its arrival. */
  rank: number | undefined;
  /** Why it must not be handed out. */
  rejection: MillraceError | undefined;
  /** Set if it was settled by a nack. */
  nackDelayMs: number | undefined;
  /** The ack timeout, or the wait before a retry or a local redelivery. */
  timer: Timer | undefined;
}

/** All that the consumer knows of one delivery. */
export class Envelope {
  readonly delivery: Delivery;
  readonly source: Origin;
  /** Its place in the order of arrival, over all sources. */
  readonly arrival: number;
  /** How it counts against the receiver queue's bounds. One in `overflow` counts by its bytes alone. */
  room: 'queued' | 'reserved' | 'overflow' | undefined;
  /** Set while a listener call is under way, whatever the stage. */
  callStartedAt: number | undefined;
  /** Boxed, because a schema may give undefined. Missing until decoded, and under the bytes schema. */
  decoded: { readonly value: unknown } | undefined;
  /** The current attempt's, until the envelope is retired. */
  message: Message<unknown> | undefined;
  /** Set while it holds its order key. */
  line: KeyLine<Envelope> | undefined;
  setbacks: Setbacks | undefined;

  // Kept by InFlight.
  turn = 0;
  since = 0;
  previous: Envelope | undefined;
  next: Envelope | undefined;

  #stage: Stage = 'queued';

  constructor(delivery: Delivery, source: Origin, arrival: number) {
    this.delivery = delivery;
    this.source = source;
    this.arrival = arrival;
  }

  get stage(): Stage {
    return this.#stage;
  }

  get isRunning(): boolean {
    return this.callStartedAt !== undefined;
  }

  /** Whether the user can still settle it. */
  get isOpen(): boolean {
    return this.#stage === 'in-hand' || this.#stage === 'retrying';
  }

  get isSettled(): boolean {
    return this.#stage === 'settled' || this.#stage === 'auto-acked';
  }

  /** A stale message is neither handed out nor retried: the broker sends it again if it is still wanted. */
  get isStale(): boolean {
    return this.source.history.isStale(this.arrival);
  }

  /** Whether the broker can still be told how this delivery ended, and if not, whether that matters. */
  get settlement(): 'wanted' | 'lost' | 'obsolete' {
    return this.source.history.settlementOf(this.arrival);
  }

  get isLastDelivery(): boolean {
    return this.delivery.isLastDelivery?.() ?? false;
  }

  get redeliveryCount(): number {
    return this.delivery.redeliveryCount() + (this.setbacks?.localRedeliveries ?? 0);
  }

  get defaultOrderKey(): string | undefined {
    return this.delivery.orderingKey?.() ?? this.delivery.key();
  }

  noteSetback(): Setbacks {
    return (this.setbacks ??= new Setbacks());
  }

  /** The same delivery, to be queued again by the client itself. */
  redelivered(): Envelope {
    const again = new Envelope(this.delivery, this.source, this.arrival);
    again.noteSetback().localRedeliveries = (this.setbacks?.localRedeliveries ?? 0) + 1;
    return again;
  }

  /** The next change of stage cancels it. Whether the process stays alive is up to the source's link. */
  startTimer(delayMs: number, callback: () => void): void {
    this.noteSetback().timer = unrefIf(true, setTimeout(callback, delayMs));
  }

  cancelTimer(): void {
    if (this.setbacks?.timer === undefined) return;
    clearTimeout(this.setbacks.timer);
    this.setbacks.timer = undefined;
  }

  handOut(): void {
    this.#stage = 'in-hand';
    this.cancelTimer();
  }

  awaitRetry(): void {
    this.#stage = 'retrying';
    this.cancelTimer();
  }

  beginDeadLetter(): void {
    this.#stage = 'dead-lettering';
    this.cancelTimer();
  }

  settle(byReturning = false): void {
    this.#stage = byReturning ? 'auto-acked' : 'settled';
    this.cancelTimer();
  }

  release(): void {
    this.#stage = 'released';
    this.cancelTimer();
  }
}

export function byArrival(a: Envelope, b: Envelope): number {
  return a.arrival - b.arrival;
}

/** A source's messages come in runs, so the map is consulted once for each run. */
export function bySource(envelopes: Envelope[]): Map<Origin, Envelope[]> {
  const parts = new Map<Origin, Envelope[]>();
  for (let start = 0, end = 0; start < envelopes.length; start = end) {
    const { source } = envelopes[start] as Envelope;
    while (end < envelopes.length && (envelopes[end] as Envelope).source === source) end++;
    if (end - start === envelopes.length) return parts.set(source, envelopes);
    const part = parts.get(source) ?? [];
    for (let at = start; at < end; at++) part.push(envelopes[at] as Envelope);
    parts.set(source, part);
  }
  return parts;
}
