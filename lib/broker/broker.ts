import { asyncDispose } from '../support/dispose.js';
import { text } from '../support/options.js';
import type { Faults } from './faults.js';
import type { Limits } from './limits.js';
import { type BrokerOptions, checkBrokerOptions } from './options.js';
import { BrokerServer } from './server.js';
import type { SubscriptionStats } from './subscription.js';

/** A running embedded broker. */
export interface Broker extends AsyncDisposable {
  /** What to give a Client as its `url`. */
  readonly url: string;
  /** Drops, stalls or refuses connections and fails publishes, for tests. */
  readonly faults: Faults;
  /** The counts of a durable subscription, or `undefined` if there is no such one. */
  stats(topic: string, subscription: string): SubscriptionStats | undefined;
  /** Drops every connection, forgets every message and frees the port. Later calls share the completion. */
  close(): Promise<void>;
}

export async function openBroker(options: BrokerOptions | undefined, limits: Limits): Promise<Broker> {
  const server = new BrokerServer(checkBrokerOptions(options, 'startBroker()'), limits);
  const { store, faults } = server.state;
  return {
    url: await server.listen(),
    faults: faults.controls,
    stats: (topic, name) => store.find(text(topic, 'topic'), text(name, 'subscription'))?.stats(),
    close: () => server.close(),
    [asyncDispose]: () => server.close(),
  };
}
