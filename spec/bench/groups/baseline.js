// The core cases beside another build of Millrace: the built checkout that MILLRACE_BASELINE names.
// The baseline runs twice in each round, so that its ratio to itself shows how much of a difference is noise.
import { resolve } from 'node:path';
import embedded from './embedded.js';
import growth from './growth.js';
import nats, { secondConsumer } from './jetstream.js';
import pulsar from './pulsar.js';
import { ratio } from './targets.js';

const CASES = [embedded, growth, nats, secondConsumer, pulsar].flatMap(({ cases }) => cases);
const BUILD = process.env.MILLRACE_BASELINE;

/** The case that ran last. Any other finds the broker's cache cold, which halves Pulsar's rate, so it runs once unmeasured. */
let warmCase;

function variant(one, name, build) {
  async function within(context) {
    if (!build) return context;
    const broker = (await context.broker.forBuild?.(build)) ?? context.broker;
    return { ...context, broker, env: { MILLRACE_BUILD: build } };
  }
  return {
    ...one,
    id: `${one.id}-${name}`,
    title: `\`${one.id}\`, ${name}`,
    async prepare(context) {
      if (!BUILD) throw new Error('Set MILLRACE_BASELINE to the directory of a built checkout');
      await one.prepare?.(await within(context));
    },
    async measure(context) {
      if (warmCase !== one) await one.measure(await within(context));
      warmCase = one;
      return one.measure(await within(context));
    },
  };
}

function beside(id) {
  const one = CASES.find((each) => each.id === id);
  const current = variant(one, 'current');
  const baseline = variant(one, 'baseline', BUILD && resolve(BUILD));
  const control = variant(one, 'control', BUILD && resolve(BUILD));
  const row = (name, metric, title, ...cases) => ({
    id: `${id}-${name}-${metric}`,
    title: `\`${id}\`: ${title}`,
    ...ratio(metric, ...cases),
  });
  return {
    cases: [current, baseline, control],
    rows: [
      row('baseline', 'cpu', "the baseline's CPU a message over ours", baseline, current),
      row('noise', 'cpu', 'the same over its own', baseline, control),
      row('baseline', 'rate', "our messages a second over the baseline's", current, baseline),
      row('noise', 'rate', 'its own over the same', control, baseline),
    ],
  };
}

function group(name, ids) {
  const pairs = ids.map(beside);
  return {
    id: `baseline-${name}`,
    title: `Beside another build: ${name}`,
    isOptional: true,
    cases: pairs.flatMap(({ cases }) => cases),
    rows: pairs.flatMap(({ rows }) => rows),
  };
}

export default [
  group('embedded', ['embedded-listener', 'growth-keyed']),
  group('nats', ['nats-listener', 'nats-second-ours', 'nats-send-ours']),
  group('pulsar', ['unbatched-ours', 'batched-ours', 'send-ours']),
];
