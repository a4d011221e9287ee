/** The options of one consumer. Under `plan.ordered` it has none that give up a message's place in its key. */
export function drawOptions(random, { plan, topics }) {
  const sometimes = (probability, value) => (random.chance(probability) ? value : undefined);
  const style = random.pick('pull', 'listener', 'listener', 'batch');
  const options = {
    topics,
    subscription: 'work',
    subscriptionType: plan.subscriptionType,
    discoveryIntervalMs: 300,
    receiverQueueSize: random.pick(1, 3, 20, 1000),
    receiverQueueBytes: random.pick(300, 2000, 1_000_000),
    ackGroup: { maxMessages: random.pick(1, 7, 1000), maxDelayMs: random.pick(0, 2, 10) },
    nackDelayMs: random.pick(0, 5, ({ redeliveryCount }) => Math.min(2 * redeliveryCount, 20)),
    ackTimeoutMs: plan.ordered ? 0 : random.pick(0, 0, 8),
    deadLetter: sometimes(0.6, { topic: `${topics[0]}-DLQ`, maxRedeliverCount: random.pick(1, 3, 16) }),
  };
  if (style === 'pull') return { style, options };

  const mayGiveUp = !plan.ordered || options.deadLetter !== undefined;
  Object.assign(options, {
    concurrency: random.pick(1, 1, 4, 16),
    maxWaitingForKey: random.pick(undefined, 5, 10_000),
    retry: {
      maxAttempts: mayGiveUp ? random.pick(1, 3, 10) : Infinity,
      minDelayMs: random.pick(0, 2),
      maxDelayMs: random.pick(4, 30),
      if: mayGiveUp ? sometimes(0.3, ({ message }) => message !== 'invalid') : undefined,
      delayMs: sometimes(0.3, ({ message }) => (message === 'busy' ? 15 : undefined)),
    },
    rateLimit: sometimes(0.2, { max: random.pick(5, 20), perMs: random.pick(5, 20) }),
    circuitBreaker: sometimes(0.4, { failures: random.pick(2, 5, 20), openMs: random.pick(5, 30) }),
  });
  if (style === 'batch') {
    options.batch = {
      maxMessages: random.pick(2, 10, 100),
      maxBytes: random.pick(500, 1_000_000),
      maxDelayMs: random.pick(0, 3, 10),
    };
  }
  return { style, options };
}
