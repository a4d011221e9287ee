// npm run bench. `--help` explains the arguments.
import { readPlan } from './plan.js';
import { report } from './report.js';
import { runCases } from './rounds.js';

const plan = readPlan(process.argv.slice(2));
const startedAt = performance.now();
const results = await runCases(plan);
console.log(report(plan, results, (performance.now() - startedAt) / 1000));
if (results.failures.size > 0) process.exitCode = 1;
