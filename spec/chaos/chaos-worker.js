import { nextTurn, work } from '../support/waiting.js';

export const MAX_PAYLOAD_BYTES = 200;

/**
 * A consumer with random options that misbehaves at random. It tells `run` what it has handled, and each rule
 * that it sees broken. If `run.ordered`, it does nothing that gives up a message's place in its key.
 */
export async function startChaosWorker(stage, random, run) {
  const concurrency = random.pick(1, 1, 4, 16);
  const pulls = random.chance(0.25);
  const options = {
    subscriptionType: run.subscriptionType,
    receiverQueueSize: random.pick(1, 3, 20, 1000),
    receiverQueueBytes: random.pick(300, 2000, 1_000_000),
    ackGroup: { maxMessages: random.pick(1, 7, 1000), maxDelayMs: random.pick(0, 2, 10) },
    nackDelayMs: random.pick(0, 5),
    ackTimeoutMs: run.ordered ? 0 : random.pick(0, 0, 8),
    deadLetter: !run.ordered && random.chance(0.6) ? { maxRedeliverCount: random.pick(1, 3, 16) } : undefined,
  };
  const runningKeys = new Set();
  let running = 0;

  function checkBounds(consumer) {
    const { queued, queuedBytes } = consumer.stats();
    // A batch that gives up puts back what it had gathered, on top of a queue that has refilled.
    const putBack = pulls ? 5 : 0;
    if (queued > options.receiverQueueSize + putBack) run.broke(`${queued} queued`, options);
    const byteBound = options.receiverQueueBytes + (1 + putBack) * MAX_PAYLOAD_BYTES;
    if (queuedBytes > byteBound) run.broke(`${queuedBytes} bytes queued`, options);
    if (running > concurrency) run.broke(`${running} calls at once`, options);
  }

  function finish(message) {
    if (run.calm) return run.handled(message);
    if (!pulls && random.chance(0.1)) throw new Error('chaos');
    if (!run.ordered && random.chance(0.06)) return message.nack();
    if (options.deadLetter && random.chance(0.02)) return message.deadLetter('chaos');
    return run.handled(message);
  }

  function listener(message, consumer) {
    const { key } = message;
    if (key !== undefined && runningKeys.has(key)) run.broke(`two calls at once for ${key}`, options);
    running++;
    checkBounds(consumer);
    runningKeys.add(key);
    const end = () => {
      running--;
      runningKeys.delete(key);
      finish(message);
    };
    if (run.calm || random.chance(0.5)) return end();
    return (random.chance(0.9) ? nextTurn() : work(random.between(1, 12))).then(end);
  }

  async function pullUntilClosed(consumer) {
    while (consumer.state === 'ready' || consumer.state === 'reconnecting') {
      const signal = AbortSignal.timeout(random.between(1, 20));
      const pulled = random.chance(0.5)
        ? consumer.receive({ signal }).then((message) => [message])
        : consumer.batchReceive({ maxMessages: 5, timeoutMs: random.pick(0, 3), signal });
      const messages = await pulled.catch((error) => {
        if (error !== signal.reason && error.code !== 'CLOSED') run.broke(`a pull failed: ${error}`, options);
        return [];
      });
      checkBounds(consumer);
      messages.forEach(finish);
      if (messages.length === 0) await work(1);
      else if (random.chance(0.5)) consumer.acknowledge(messages);
      else consumer.acknowledgeCumulative(messages.at(-1));
    }
  }

  const retry = { maxAttempts: run.ordered ? Infinity : random.pick(1, 3), minDelayMs: 0, maxDelayMs: 4 };
  const consumer = await stage.subscribe(pulls ? options : { ...options, listener, concurrency, retry });
  consumer.on('error', (error) => run.broke(`it closed with ${error}`, options));
  consumer.on('listenerError', (error) => error.message === 'chaos' || run.broke(error.stack, options));
  if (pulls) void pullUntilClosed(consumer);
  return consumer;
}
