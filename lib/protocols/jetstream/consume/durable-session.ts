// Adds to a session what durables need: leases, settling and handing back.
// - Every held delivery, from this link or an earlier one, has its lease renewed three times in each `ack_wait`.
// - An acked delivery is held until the server has the ack. A nacked one is let go at once, as it may be back
//   before the receipt.
import type { DeliverySink, Nack, SubscriptionSpec, Trials } from '../../../seam/consuming.js';
import { ACK, confirmAnswers, HAND_BACK, nack, notTaken, RENEW_LEASE, writeAnswers } from './acks.js';
import { call, findConsumer, NANOS_PER_MS } from '../api.js';
import type { StreamDelivery } from './delivery.js';
import type { DurableFeed } from './durable.js';
import type { NatsSocket } from '../nats/connection.js';
import { PIN_BID_MS } from './puller.js';
import { Session } from './session.js';
import { markerTrials } from './trials.js';

const MAX_RENEWAL_MS = 60_000;

export class DurableSession extends Session {
  readonly trials: Trials<StreamDelivery>;
  readonly #feeds: DurableFeed[];
  #isRenewing = false;

  constructor(
    socket: NatsSocket,
    feeds: DurableFeed[],
    spec: SubscriptionSpec,
    sink: DeliverySink<StreamDelivery>,
  ) {
    super(socket, feeds, spec, sink);
    this.trials = markerTrials(socket, feeds, spec);
    this.#feeds = feeds;
    this.#renewLeases();
  }

  async settle(acks: readonly StreamDelivery[], nacks: readonly Nack<StreamDelivery>[]): Promise<void> {
    const changes = this.#leaderChanges();
    const receipts = Promise.all(
      this.#feeds.flatMap((feed) => [...this.#nack(feed, nacks), this.#ack(feed, acks)]),
    );
    this.socket.outbox.flush();
    await receipts;
    if (this.#leaderChanges() !== changes) throw notTaken();
  }

  async leave(unsettled: readonly StreamDelivery[]): Promise<void> {
    this.stop();
    await this.stopping;
    const all = [...unsettled, ...this.arrived].sort((one, other) => one.sequence - other.sequence);
    await Promise.all(this.#feeds.map((feed) => this.#handBack(feed, from(feed, all))));
  }

  protected override passOn(): void {
    if (this.arrived.length > 0 && !this.#isRenewing) this.#renewLater();
    super.passOn();
  }

  protected override reset(): void {
    for (const { held } of this.#feeds) held.voidAll();
    super.reset();
  }

  async #ack(feed: DurableFeed, acks: readonly StreamDelivery[]): Promise<void> {
    const deliveries = from(feed, acks);
    for (const delivery of deliveries) if (delivery.standing === 'held') delivery.standing = 'acking';
    await confirmAnswers(this.socket, deliveries, ACK);
    feed.held.release(deliveries);
  }

  /** One receipt for each run of equal delays. */
  #nack(feed: DurableFeed, nacks: readonly Nack<StreamDelivery>[]): Promise<void>[] {
    const runs: { delayMs: number; deliveries: StreamDelivery[] }[] = [];
    for (const { delivery, delayMs } of nacks) {
      if (runs.at(-1)?.delayMs !== delayMs) runs.push({ delayMs, deliveries: [] });
      runs.at(-1)?.deliveries.push(delivery);
    }
    return runs.map(({ delayMs, deliveries }) => {
      const own = from(feed, deliveries);
      feed.held.release(own);
      return confirmAnswers(this.socket, own, nack(delayMs));
    });
  }

  async #handBack(feed: DurableFeed, deliveries: StreamDelivery[]): Promise<void> {
    const { stream, info, pin } = feed;
    if (pin && deliveries.length > 0 && (await findConsumer(this.socket, stream, info.name))?.num_waiting) {
      // Until a rival's bid for the pin has expired, the server would shuffle these.
      await new Promise<void>((resolve) => this.socket.link.after(PIN_BID_MS, resolve));
    }
    // A renewal after this would keep them from the next consumer.
    feed.held.release(deliveries);
    const receipt = confirmAnswers(this.socket, deliveries, HAND_BACK);
    this.socket.outbox.flush();
    await receipt;
    if (!pin) return;
    feed.pin = undefined;
    await call(this.socket, `CONSUMER.UNPIN.${stream}.${info.name}`, {
      group: info.config.priority_groups?.[0],
    });
  }

  #leaderChanges(): number {
    return this.pullers.reduce((sum, { leaderChanges }) => sum + leaderChanges, 0);
  }

  #renewLeases(): void {
    this.#isRenewing = false;
    const held = this.#feeds.flatMap((feed) => feed.held.all());
    if (held.length === 0) return;
    writeAnswers(this.socket, held, RENEW_LEASE);
    this.socket.outbox.flush();
    this.#renewLater();
  }

  #renewLater(): void {
    const leases = this.#feeds.flatMap(({ info: { config } }) => [
      config.ack_wait ?? Infinity,
      ...(config.backoff ?? []),
    ]);
    this.#isRenewing = true;
    this.socket.link.after(Math.min(Math.min(...leases) / NANOS_PER_MS / 3, MAX_RENEWAL_MS), () =>
      this.#renewLeases(),
    );
  }
}

function from(feed: DurableFeed, deliveries: readonly StreamDelivery[]): StreamDelivery[] {
  return deliveries.filter(({ origin, standing }) => origin === feed && standing !== 'void');
}
