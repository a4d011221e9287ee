// Carries settlements to the broker in batches.
// - Batches overlap on the wire, so waiting for a confirmation slows nothing.
// - Every ack ends confirmed, obsolete, or counted in `lostAcks`.
import { type SingleLane, singleLane } from '../../batch-queue/single-lane.js';
import type { Delivery, Nack } from '../../seam/consuming.js';
import { MillraceError } from '../../support/errors.js';
import { within } from '../../support/promises.js';
import type { Envelope } from '../state/envelope.js';
import type { Parts } from '../parts.js';

export class AckQueue {
  readonly #parts: Parts;
  readonly #batches: SingleLane<Envelope>;
  readonly #unconfirmed = new Set<Promise<void>>();
  #held: Promise<unknown> | undefined;
  #lostAtLastFlush = 0;
  #warnedAtReconnect = -1;

  constructor(parts: Parts) {
    const { ackGroup, logger } = parts.settings;
    this.#parts = parts;
    // Unsettled deliveries already bound it.
    this.#batches = singleLane<Envelope>({
      consumer: (batch) => {
        const sent: Promise<void> = this.#send(batch).finally(() => this.#unconfirmed.delete(sent));
        this.#unconfirmed.add(sent);
      },
      maxBatchSize: ackGroup.maxMessages,
      lingerMs: ackGroup.maxDelayMs,
      logger,
    });
  }

  add(envelope: Envelope): void {
    this.#batches.offer(envelope);
  }

  /** Sends what waits, and resolves once each settlement made so far is confirmed or lost. */
  async settled(): Promise<void> {
    await this.#batches.flush();
    await Promise.all(this.#unconfirmed);
  }

  async flush(timeoutMs: number): Promise<void> {
    const lostBefore = this.#lostAtLastFlush;
    await within(timeoutMs, this.settled(), () => {
      throw new MillraceError(
        'TIMEOUT',
        `The broker did not confirm the acks within timeoutMs (${timeoutMs})`,
      );
    });
    this.#lostAtLastFlush = this.#parts.counters.lostAcks;
    if (this.#lostAtLastFlush > lostBefore) {
      const lost = this.#lostAtLastFlush - lostBefore;
      throw new MillraceError(
        'CONNECTION_FAILED',
        `Acks lost: ${lost}. Their messages may be delivered again`,
      );
    }
  }

  /** Sends nothing while the subscription moves: a broker that acks by id would apply it to the replay. */
  async holdDuring(move: Promise<void>): Promise<void> {
    this.#held = Promise.allSettled([move]).then(() => (this.#held = undefined));
    await move;
  }

  async shutdown(): Promise<void> {
    await this.#batches.shutdown();
    await Promise.all(this.#unconfirmed);
  }

  async #send(batch: readonly Envelope[]): Promise<void> {
    const { connection, subscription, counters } = this.#parts;
    for (;;) {
      while (this.#held) await this.#held;
      const { acks, nacks, lost } = this.#sort(batch);
      const { session } = connection;
      this.#countLost(lost);
      if (acks.length + nacks.length === 0) return;
      try {
        if (session) counters.ackBatches++;
        await connection.request((current) => current.settle(acks, nacks));
        return;
      } catch (error) {
        // What the broker made of the batch is unknown, so start again from a new link.
        if (session && connection.session === session) connection.drop(error as MillraceError);
      }
      if (subscription.resends === 'never') return;
      if (subscription.resends === 'on-reconnect' || !(await this.#reconnected())) {
        this.#countLost(acks.length);
        return;
      }
    }
  }

  #reconnected(): Promise<boolean> {
    return this.#parts.connection.whenUp().then(
      () => true,
      () => false,
    );
  }

  #sort(batch: readonly Envelope[]): { acks: Delivery[]; nacks: Nack[]; lost: number } {
    const { arrivals } = this.#parts;
    const acks: Delivery[] = [];
    const nacks: Nack[] = [];
    let lost = 0;
    for (const envelope of batch) {
      const { delivery, nackDelayMs } = envelope;
      const answer = arrivals.answer(envelope);
      if (nackDelayMs !== undefined) {
        // A lost nack costs nothing: the message returns anyway.
        if (answer === 'wanted') nacks.push({ delivery, delayMs: nackDelayMs });
      } else if (answer === 'wanted') acks.push(delivery);
      else if (answer === 'lost') lost++;
    }
    return { acks, nacks, lost };
  }

  #countLost(count: number): void {
    const { counters, reporter } = this.#parts;
    counters.lostAcks += count;
    if (count === 0 || this.#warnedAtReconnect === counters.reconnects) return;
    this.#warnedAtReconnect = counters.reconnects;
    reporter.warn(
      new MillraceError(
        'CONNECTION_FAILED',
        'Acks were lost with the connection, so their messages may come again',
      ),
    );
  }
}
