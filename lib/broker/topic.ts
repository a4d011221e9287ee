// A topic's messages and subscriptions. A retained topic with no durable subscription is pinned: it holds each of
// its messages against eviction itself.
import type { Dispatcher } from './dispatcher.js';
import { MessageLog } from './message-log.js';
import type { Retention } from './retention.js';
import type { StoredMessage } from './stored-message.js';
import { Subscription } from './subscription.js';

export class Topic {
  readonly name: string;
  readonly log = new MessageLog();
  producers = 0;
  readonly #retention: Retention;
  readonly #dispatcher: Dispatcher;
  readonly #subscriptions = new Set<Subscription>();
  readonly #durables = new Map<string, Subscription>();
  #isRetained = false;
  #isPinned = false;

  constructor(name: string, retention: Retention, dispatcher: Dispatcher) {
    this.name = name;
    this.#retention = retention;
    this.#dispatcher = dispatcher;
  }

  get isUnused(): boolean {
    return this.log.isEmpty && this.#subscriptions.size === 0 && this.producers === 0;
  }

  durable(name: string): Subscription | undefined {
    return this.#durables.get(name);
  }

  /** Without a name, the subscription is private to one consumer. */
  createSubscription(name: string | undefined, start: number): Subscription {
    const subscription = new Subscription(this.log, this.#retention, this.#dispatcher);
    subscription.moveTo(start);
    this.#subscriptions.add(subscription);
    if (name !== undefined) this.#durables.set(name, subscription);
    this.#updatePin();
    return subscription;
  }

  deleteSubscription(name: string | undefined, subscription: Subscription): void {
    subscription.moveTo(Infinity);
    this.#subscriptions.delete(subscription);
    if (name !== undefined) this.#durables.delete(name);
    this.#updatePin();
  }

  retain(): void {
    this.#isRetained = true;
    this.#updatePin();
  }

  append(message: StoredMessage): void {
    this.#retention.admit(message);
    this.log.append(message);
    for (const subscription of this.#subscriptions) subscription.add(message);
    if (!this.#isPinned) this.#retention.release(message);
  }

  /** Cancels the timers of messages that are held back. */
  close(): void {
    for (const subscription of this.#subscriptions) subscription.moveTo(Infinity);
  }

  #updatePin(): void {
    const isPinned = this.#isRetained && this.#durables.size === 0;
    if (isPinned === this.#isPinned) return;
    this.#isPinned = isPinned;
    this.log.forEachFrom(0, (message) => {
      if (isPinned) this.#retention.hold(message);
      else this.#retention.release(message);
    });
  }
}
