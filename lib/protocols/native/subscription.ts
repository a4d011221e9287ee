import type { ConsumerSession, DeliverySink, Subscription, SubscriptionSpec } from '../../seam/consuming.js';
import type { Link } from '../../seam/link.js';
import { Channel } from './channel.js';
import { type Bookmark, NativeConsumerSession } from './consumer-session.js';
import type { NativeDelivery } from './deliveries.js';
import { encodeText } from './frames/codec.js';
import { asCount } from './frames/fields.js';

export class NativeSubscription implements Subscription<NativeDelivery> {
  readonly resends: 'on-reconnect' | 'never';
  readonly takesNacks: boolean;
  readonly grows = false;
  readonly name = 'topics';
  readonly #spec: SubscriptionSpec;
  /** The same on every link, so that the broker drops this consumer's dead connection for its new one. */
  readonly #consumerId = crypto.getRandomValues(new Uint32Array(4)).join('-');
  #bookmark: Bookmark | undefined;

  constructor(spec: SubscriptionSpec) {
    this.#spec = spec;
    this.resends = spec.durable ? 'on-reconnect' : 'never';
    this.takesNacks = spec.durable;
  }

  sources(): Promise<this[]> {
    return Promise.resolve([this]);
  }

  async open(link: Link, sink: DeliverySink<NativeDelivery>): Promise<ConsumerSession<NativeDelivery>> {
    const { topics, name, durable, type } = this.#spec;
    await link.renewToken();
    const channel = new Channel(link);
    const { brokerId } = await channel.handshake();
    const names = [topics.map(encodeText), durable ? encodeText(name) : null];
    const fields = [...names, type, this.#consumerId, ...this.#position(brokerId)];
    return channel.request('subscribe', fields, ([start]) => {
      this.#bookmark = { brokerId, next: asCount(start, 'start') };
      return new NativeConsumerSession(channel, sink, topics, this.#bookmark);
    });
  }

  /** Where to start if the broker has no cursor for this consumer. */
  #position(brokerId: string): unknown[] {
    if (!this.#bookmark) return [this.#spec.initialPosition];
    // A broker that replaced the last one holds nothing that this consumer has seen.
    if (this.#bookmark.brokerId !== brokerId) return ['Earliest'];
    return this.#spec.durable ? [this.#spec.initialPosition] : ['Sequence', this.#bookmark.next];
  }
}
