// node spec/bench/top.js PATH... [--count N]
// Prints the functions with most self time in CPU profiles, or most bytes in allocation samples.
// A path is a file or a directory. The runs of one case are added up.
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { basename, join } from 'node:path';
import { parseArgs } from 'node:util';
import { figure, table } from './markdown.js';

/** `dispatch` is the profiler starting and stopping. */
const isWork = ({ functionName, url }) => url !== '' || !['(idle)', 'dispatch'].includes(functionName);

function* selfTimes({ nodes, samples, timeDeltas }) {
  const frames = new Map(nodes.map(({ id, callFrame }) => [id, callFrame]));
  for (const [at, id] of samples.entries()) {
    if (isWork(frames.get(id))) yield [frames.get(id), timeDeltas[at] * 1000];
  }
}

function* selfSizes({ callFrame, selfSize, children }) {
  yield [callFrame, selfSize];
  for (const child of children) yield* selfSizes(child);
}

function nameOf({ functionName, url, lineNumber }) {
  const file = url.replace(/^.*\/(?=(dist|spec)\/)|^.*\/node_modules\//, '');
  return `${functionName || '(anonymous)'}${file && ` ${file}:${lineNumber + 1}`}`;
}

function summarise(files, count) {
  const costs = new Map();
  let [total, messages, unit] = [0, 0, ''];
  for (const file of files) {
    const profile = JSON.parse(readFileSync(file));
    // Only the benchmark's own profiles have a count.
    messages += profile.messages ?? 0;
    unit = profile.head ? 'Bytes' : 'ns';
    for (const [frame, cost] of profile.head ? selfSizes(profile.head) : selfTimes(profile)) {
      costs.set(nameOf(frame), (costs.get(nameOf(frame)) ?? 0) + cost);
      total += cost;
    }
  }
  const top = [...costs].sort((one, other) => other[1] - one[1]).slice(0, count);
  const cells = ([name, cost]) => [
    `${((100 * cost) / total).toFixed(1)}%`,
    figure(cost / (messages || 1)),
    name,
  ];
  return table(
    ['Share', messages > 0 ? `${unit} a message` : unit, 'Function'],
    [['all', total], ...top].map(cells),
  );
}

const { values, positionals } = parseArgs({
  options: { count: { type: 'string', default: '25' } },
  allowPositionals: true,
});
const files = positionals
  .flatMap((path) =>
    statSync(path).isDirectory() ? readdirSync(path).map((name) => join(path, name)) : path,
  )
  .filter((file) => /\.(cpu|heap)profile$/.test(file));
if (files.length === 0) {
  console.error(
    'Give the files or the directory that `npm run bench -- --profile DIR` or `--heap DIR` wrote.',
  );
  process.exitCode = 2;
}

const caseOf = (file) => basename(file).replace(/\.\d+\./, '.');
for (const name of new Set(files.map(caseOf))) {
  const runs = files.filter((file) => caseOf(file) === name);
  console.log(`## ${name}\n\n${summarise(runs, Number(values.count))}\n`);
}
