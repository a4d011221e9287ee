import { withChild } from '../child.js';
import { atLeast, atMost, ratio, under } from './targets.js';

const PROCESS = new URL('../processes/scheduler.js', import.meta.url);
const KINDS = { fresh: 'A fresh task each', reused: 'A reused task each', coalesced: 'Coalesced' };
const NOTIFICATIONS = [1, 16, 1024];

function define(executor, kind, notifications, title = `${KINDS[kind]}, ${notifications} a turn`) {
  return {
    id: `${executor}-${kind}-${notifications}`,
    title,
    measure: ({ plan }) =>
      withChild(PROCESS, (child) =>
        child.call('measure', { executor, kind, notifications, ms: plan.sized(100) }),
      ),
  };
}

/** The cases by number of notifications, and then by kind. */
function casesOn(executor) {
  const byKind = (count) =>
    Object.fromEntries(Object.keys(KINDS).map((kind) => [kind, define(executor, kind, count)]));
  return Object.fromEntries(NOTIFICATIONS.map((count) => [count, byKind(count)]));
}

const flatten = (cases) => Object.values(cases).flatMap(Object.values);
const coalesced = (cases) => NOTIFICATIONS.map((count) => cases[count].coalesced);
const mostBytes = (...samples) => Math.max(...samples.map(({ bytes }) => bytes));

const pumped = casesOn('pumped');
const serial = casesOn('serial');
const emptyTurn = define(
  'serial',
  'none',
  1,
  "No task: the benchmark's own `await`, which is in every figure here",
);

const gain = (count) => ({
  id: `coalescing-${count}`,
  title: `Scheduler: time of fresh tasks over coalesced, ${count} a turn`,
  ...ratio('nanoseconds', pumped[count].fresh, pumped[count].coalesced),
});

export default {
  id: 'scheduler',
  title: 'Scheduler, on an executor that the benchmark pumps',
  cases: flatten(pumped),
  rows: [
    gain(1),
    { ...gain(16), must: atLeast(2), goal: atLeast(3) },
    { ...gain(1024), must: atLeast(3), goal: atLeast(4) },
    {
      id: 'scheduler-bytes',
      title: 'Scheduler: bytes allocated a turn, at the worst of the three loads',
      cases: coalesced(pumped),
      value: mostBytes,
      must: under(64),
      goal: atMost(0),
    },
  ],
};

export const serialExecutor = {
  id: 'executor',
  title: 'Scheduler, on the SerialExecutor',
  cases: [...flatten(serial), emptyTurn],
  rows: [
    {
      id: 'executor-bytes',
      title: 'Scheduler: the same with the SerialExecutor and its microtask',
      cases: [emptyTurn, ...coalesced(serial)],
      value: (empty, ...samples) => mostBytes(...samples) - empty.bytes,
    },
  ],
};
