/**
 * A broker, set up for one run.
 * @typedef {object} Venue
 * @property {object} stage
 * @property {string} url Where the workers' proxies lead.
 * @property {object} plan What `drawPlan` gave, with the venue's changes.
 * @property {string[]} topics
 * @property {(() => unknown)[]} faults What can be done to this broker. Each may return a promise.
 * @property {() => unknown} heal Undoes what those left behind.
 * @property {object} [producerOptions]
 */

/** The choices that hold for a whole run. A venue overrides those that its broker decides. */
export function drawPlan(random, subscriptionTypes) {
  const subscriptionType = random.pick(...subscriptionTypes);
  return {
    subscriptionType,
    /** Nothing is done that gives up a message's place in its key, so order is checked over all workers. */
    ordered: subscriptionType !== 'Shared' && random.chance(0.5),
    workers: subscriptionType === 'Exclusive' ? 1 : random.between(2, 3),
    /** Whether a new worker may start before the old one has closed. */
    overlapsRestarts: subscriptionType !== 'Exclusive',
    topics: random.pick(1, 1, 2, 3),
    /** The share of the messages that have the busiest key. */
    skew: random.pick(0, 0, 0.5, 0.9),
    /** The share of the messages on which every call throws, until the calm. */
    poison: random.pick(0, 0, 0.01),
    /** Whether links are broken, and closes cut short. */
    isRough: true,
    keepAliveMs: random.pick(200, 1000),
    /** Stretches the storm, for a broker that is slower to come back. */
    pace: 1,
    /** The most topics, partitions or streams that share a worker's queue. */
    sources: 1,
    /** The most messages that the broker delivers as one. */
    entrySize: 1,
    /** Whether the deliveries with a `redeliveryCount` of 0 reach each worker in key order. */
    ordersFreshOnes: true,
    /** Whether nacked messages may come back from the client itself, which needs no place in its queue. */
    nacksLocally: false,
  };
}
