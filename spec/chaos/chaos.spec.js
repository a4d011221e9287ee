// CHAOS_SEEDS=1000 runs more seeds, and CHAOS_FROM=17 starts at another. A seed fixes the set-up and the stream of
// choices; real sockets and timers decide the rest, so a failure may take a few runs to come back.
import { expect } from 'chai';
import { embeddedStage } from '../support/embedded.js';
import { pull } from '../support/stage.js';
import { range, until, work } from '../support/waiting.js';
import { MAX_PAYLOAD_BYTES, startChaosWorker } from './chaos-worker.js';
import { seededRandom } from './random.js';

const seeds = range(Number(process.env.CHAOS_SEEDS ?? 8)).map(
  (index) => index + Number(process.env.CHAOS_FROM ?? 1),
);
const STEPS = 40;
const DEAD_LETTER_TOPIC = 'orders-work-DLQ';
const numberOf = (message) => Number.parseInt(message.text());

/** What one run has seen. */
function newRun(random) {
  const subscriptionType = random.pick('Shared', 'KeyShared', 'Failover', 'Exclusive');
  const run = {
    subscriptionType,
    ordered: subscriptionType !== 'Shared' && random.chance(0.5),
    /** Once set, nothing misbehaves any more. */
    calm: false,
    confirmed: [],
    done: new Set(),
    broken: [],
    lastOfKey: new Map(),
    broke: (what, options) => void run.broken.push(`${what} with ${JSON.stringify(options)}`),
    handled(message) {
      const { key } = message;
      const number = numberOf(message);
      if (run.done.has(number)) return;
      run.done.add(number);
      if (run.ordered && key !== undefined && number < run.lastOfKey.get(key))
        run.broke(`${number} came late`, key);
      run.lastOfKey.set(key, number);
    },
  };
  return run;
}

async function runChaos(seed) {
  const random = seededRandom(seed);
  const run = newRun(random);
  const stage = await embeddedStage({ keepAliveMs: 100, reconnect: { minDelayMs: 1, maxDelayMs: 5 } });
  const { faults } = stage;
  const producer = await stage.connect({ keepAliveMs: 1000 }).createProducer({ topic: stage.topic });
  const workers = range(run.subscriptionType === 'Exclusive' ? 1 : random.between(2, 3)).map(() => undefined);
  const underWay = [];
  let published = 0;

  // Subscribing fails fast during a fault, so a supervisor tries again.
  const start = () => until(() => startChaosWorker(stage, random, run).catch(expectedDuringFault));
  const anyWorker = () => random.between(0, workers.length - 1);
  const actions = [
    () => faults.dropConnections(),
    () => faults.stallConnections(),
    () => faults.refuseConnections(),
    () => faults.failPublishes({ count: 2, topic: random.pick(stage.topic, DEAD_LETTER_TOPIC) }),
    () => faults.clear(),
    () => faults.clear(),
    () => faults.clear(),
    () => underWay.push(workers[anyWorker()].then((consumer) => consumer.pause())),
    () => underWay.push(workers[anyWorker()].then((consumer) => consumer.resume())),
    () => {
      const index = anyWorker();
      const options = { timeoutMs: random.pick(0, 5, 200), waitForUnsettled: random.chance(0.5) };
      workers[index] = workers[index].then((consumer) => consumer.close(options)).then(start);
    },
  ];
  const publish = () => {
    const number = published++;
    const key = random.chance(0.1) ? undefined : `key-${random.between(0, 7)}`;
    const sent = producer.send(`${number}`.padEnd(random.between(4, MAX_PAYLOAD_BYTES)), { key });
    underWay.push(sent.then(() => run.confirmed.push(number), expectedDuringFault));
  };

  workers.forEach((_, index) => (workers[index] = start()));
  await Promise.all(workers);
  for (let step = 0; step < STEPS; step++) {
    range(random.between(0, 15)).forEach(publish);
    if (random.chance(0.5)) random.pick(...actions)();
    await work(random.pick(1, 1, 2, 8));
  }
  faults.clear();
  await Promise.all(underWay);
  const consumers = await Promise.all(workers);
  for (const consumer of consumers) consumer.resume();
  await work(random.between(0, 30));
  run.calm = true;
  await until(async () => (await stage.backlog()) === 0);
  await until(() => consumers.every((consumer) => consumer.health().status === 'idle'));

  const auditor = await stage
    .connect({ keepAliveMs: 15_000 })
    .subscribe({ topic: DEAD_LETTER_TOPIC, subscription: 'audit' });
  const deadLetters = await pull(auditor, await stage.backlog('audit', DEAD_LETTER_TOPIC));
  const accountedFor = new Set([...run.done, ...deadLetters.map(numberOf)]);
  expect(run.broken).to.deep.equal([]);
  expect(run.confirmed.length).to.be.above(100);
  expect(run.confirmed.filter((number) => !accountedFor.has(number))).to.deep.equal([]);
  expect(stage.logger.lines.filter(({ level }) => level === 'error')).to.deep.equal([]);
  for (const consumer of consumers) expect(consumer.stats()).to.include({ queuedBytes: 0, running: 0 });
}

function expectedDuringFault(error) {
  if (error.code !== 'CONNECTION_FAILED' && error.code !== 'SUBSCRIPTION_BUSY') throw error;
}

describe('under chaos, every confirmed message is handled or dead-lettered, in key order and within bounds', () => {
  for (const seed of seeds) it(`seed ${seed}`, () => runChaos(seed));
});
