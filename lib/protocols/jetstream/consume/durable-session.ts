// Adds to a session what durables need: leases, settling and handing back.
// - Nothing is settled unless the monitor vouches that the durable is still the one that delivered it.
// - An acked delivery is held until the server has the ack. A nacked one is let go at once, as it may be back
//   before the receipt.
// - A redelivery is passed on only once its hand-backs are known.
import type { DeliverySink, Nack, Oldest, SubscriptionSpec, Trials } from '../../../seam/consuming.js';
import { strandedAmong } from '../../../seam/stranded.js';
import { MillraceError } from '../../../support/errors.js';
import { sleepOn } from '../../../support/promises.js';
import type { Api } from '../api.js';
import { ACK, confirmAcks, HAND_BACK, nack, notTaken } from './acks.js';
import { inStreamOrder, type StreamDelivery } from './delivery.js';
import type { DurableFeed } from './durable.js';
import { HandBackLedger } from './hand-backs.js';
import { Leases } from './leases.js';
import { Markers } from './markers.js';
import { backlogOf, isAckedUpTo, oldestOf } from './progress.js';
import { type Placement, Session } from './session.js';
import { markerTrials } from './trials.js';

/** How long a hand-back waits to be put on record. */
const MAX_RECORDING_MS = 200;
const MAX_GATHERING_MS = 250;

export class DurableSession extends Session<DurableFeed> {
  readonly trials: Trials<StreamDelivery>;
  protected readonly markers: Markers;
  readonly #leases: Leases;
  readonly #ledger: HandBackLedger;
  /** The newest arrival that was there when the ledger was last read. */
  #cleared: StreamDelivery | undefined;
  #isReadingLedger = false;

  constructor(
    api: Api,
    feed: DurableFeed,
    placement: Placement,
    sink: DeliverySink<StreamDelivery>,
    { name = '', deadLetterTopic }: SubscriptionSpec,
  ) {
    super(api, feed, placement, sink);
    const markers = (this.markers = new Markers(
      api,
      { name: feed.stream, info: feed.streamInfo },
      deadLetterTopic,
    ));
    this.trials = markerTrials(markers, name);
    this.#ledger = new HandBackLedger(api.link, markers, feed, feed.handBacks, deadLetterTopic !== undefined);
    this.#leases = new Leases(api, feed, feed.held, () => this.monitor.check());
    api.channel.publishesTo = (subject) =>
      subject.startsWith('$JS.ACK.') && subject.includes(`.${feed.stream}.${name}.`);
  }

  protected get isHolding(): boolean {
    return this.feed.held.all().length > 0;
  }

  async settle(acks: readonly StreamDelivery[], nacks: readonly Nack<StreamDelivery>[]): Promise<void> {
    if (!this.monitor.isTrusted) await this.monitor.confirm();
    const { leaderChanges } = this.puller;
    const receipts = Promise.all([...this.#nack(nacks), this.#ack(acks)]);
    this.api.connection.flush();
    try {
      if ((await receipts).includes(false) || this.puller.leaderChanges !== leaderChanges) throw notTaken();
    } catch (error) {
      // The next link would take a deleted durable for one lost in an outage, and create it again.
      await this.monitor.confirm();
      throw error;
    }
  }

  async leave(unsettled: readonly StreamDelivery[]): Promise<void> {
    this.stop();
    await this.stopping;
    if (unsettled.length + this.feed.arrived.length > 0 && this.puller.isAmidRedeliveries)
      await this.#gatherRedeliveries();
    await this.handBack(unsettled);
  }

  async backlog(): Promise<number> {
    return backlogOf(await this.describe());
  }

  async oldest(): Promise<Oldest | undefined> {
    return oldestOf(this.api, this.feed.stream, await this.describe(), this.feed.keyHeader);
  }

  override async unsubscribe(): Promise<void> {
    await super.unsubscribe();
    await this.#ledger.discard();
  }

  override checked(): void {
    this.#leases.follow();
    super.checked();
  }

  /** No pull is open. */
  protected async handBack(unsettled: readonly StreamDelivery[]): Promise<void> {
    const { api, feed } = this;
    const all = [...unsettled, ...feed.arrived].filter(isLive).sort(inStreamOrder);
    // The core has warned of those that it was given.
    const stranded = strandedAmong(feed.arrived);
    if (stranded) api.link.warn(stranded);
    await Promise.race([this.#ledger.record(all), sleepOn(api.link, MAX_RECORDING_MS)]);
    if (all.length > 0 && !this.monitor.isTrusted) await this.monitor.confirm();
    // A renewal after this would keep them from the next consumer.
    feed.held.release(all);
    const receipt = confirmAcks(api.channel, all, HAND_BACK);
    api.connection.flush();
    if (!(await receipt)) throw notTaken();
  }

  protected async askForEnd(): Promise<boolean> {
    const held = this.feed.held.all();
    if (held.some(({ sequence, standing }) => sequence <= this.end && standing === 'held')) return false;
    const info = await this.describe();
    return isAckedUpTo(this.end, info, held.filter(({ standing }) => standing === 'held').length);
  }

  protected override countPassable(): number {
    const { arrived } = this.feed;
    this.#leases.keep();
    if (!this.#ledger.isInUse) return arrived.length;
    let count = this.#cleared ? arrived.indexOf(this.#cleared) + 1 : 0;
    if (count === 0) this.#cleared = undefined;
    while (arrived[count]?.redeliveryCount() === 0) count++;
    if (count < arrived.length && !this.#isReadingLedger) void this.#readLedger();
    return count;
  }

  async #readLedger(): Promise<void> {
    const newest = this.feed.arrived.at(-1);
    this.#isReadingLedger = true;
    await this.#ledger.read();
    this.#isReadingLedger = false;
    this.#cleared = newest;
    this.spend();
  }

  async #ack(acks: readonly StreamDelivery[]): Promise<boolean> {
    const deliveries = acks.every(isLive) ? acks : acks.filter(isLive);
    this.feed.held.beginAck(deliveries);
    const isTaken = await confirmAcks(this.api.channel, deliveries, ACK);
    if (isTaken) this.feed.held.release(deliveries);
    return isTaken;
  }

  /** One receipt for each run of equal delays. */
  #nack(nacks: readonly Nack<StreamDelivery>[]): Promise<boolean>[] {
    const runs: { body: string; deliveries: StreamDelivery[] }[] = [];
    for (const each of nacks) {
      const body = nack(each, this.feed.info.config);
      if (runs.at(-1)?.body !== body) runs.push({ body, deliveries: [] });
      if (isLive(each.delivery)) runs.at(-1)?.deliveries.push(each.delivery);
    }
    return runs.map(({ body, deliveries }) => {
      this.feed.held.release(deliveries);
      return confirmAcks(this.api.channel, deliveries, body);
    });
  }

  /**
   * The server redelivers in the order of the hand-backs, so what this consumer took from an earlier one would go
   * behind the rest of it. Taking that rest too lets all go back in order.
   */
  async #gatherRedeliveries(): Promise<void> {
    const { feed, puller } = this;
    let left = (await this.describe()).num_ack_pending - feed.held.all().length;
    const late = sleepOn(this.api.link, MAX_GATHERING_MS).then(() => 'late' as const);
    // Each further delivery would use up one that `max_deliver` allows.
    while (left > 0 && puller.isAmidRedeliveries && feed.maxDeliveries === undefined) {
      const before = feed.arrived.length;
      if ((await Promise.race([late, puller.fetch(left)])) === 'late') break;
      if (feed.arrived.length === before) {
        // Other consumers hold the rest, unless the durable withholds it.
        if (feed.info.paused || (await this.describe()).paused) break;
        return;
      }
      left -= feed.arrived.length - before;
    }
    await puller.drain();
    if (left <= 0 || !puller.isAmidRedeliveries) return;
    const risk =
      'Messages are being handed back while later ones may await redelivery, and would come after those';
    this.api.link.warn(new MillraceError('INVALID_STATE', `${risk}. The order of a key may break`));
  }
}

function isLive({ standing }: StreamDelivery): boolean {
  return standing !== 'void';
}
