import { type Broker, openBroker } from './broker.js';
import { LIMITS } from './limits.js';
import type { BrokerOptions } from './options.js';

export type { Broker } from './broker.js';
export type { Faults, PublishFailure } from './faults.js';
export type { BrokerOptions } from './options.js';
export type { SubscriptionStats } from './subscription.js';

/**
 * Starts a broker in this process, for development, tests and single-process use. It keeps messages in memory only.
 * Resolves once it is listening.
 */
export function startBroker(options?: BrokerOptions): Promise<Broker> {
  return openBroker(options, LIMITS);
}
