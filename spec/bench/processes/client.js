// The measured process: one client, one run. The first messages are the warm-up.
// It polls nothing: it says when it has handled the last message, and is told when the broker has every ack.
import { readFileSync } from 'node:fs';
import { monitorEventLoopDelay } from 'node:perf_hooks';
import { answerCalls } from '../child.js';
import { indexOf, now, sentAt } from '../payload.js';
import { quantile } from '../statistics.js';
import { Tally } from './tally.js';

let run, handled, failure, start, stopProfilers, loopDelay, latencies;

/** Linux carries `maxRSS` over from the parent, so there the kernel's figure for this program is read instead. */
function peakMiB() {
  if (process.platform !== 'linux') return process.resourceUsage().maxRSS / 1024;
  return /VmHWM:\s*(\d+)/.exec(readFileSync('/proc/self/status', 'utf8'))[1] / 1024;
}

function timing(tally) {
  latencies = new Float64Array(run.total);
  return {
    read(bytes) {
      latencies[indexOf(bytes)] = now() - sentAt(bytes);
      tally.read(bytes);
    },
  };
}

answerCalls({
  async start(given) {
    run = given;
    const client = await import(`../clients/${run.client}.js`);
    const profilers = (run.cpuProfile || run.heapProfile) && (await import('./profilers.js'));
    if (run.watchesLoop) loopDelay = monitorEventLoopDelay({ resolution: 1 });

    const events = {
      warmedUp() {
        stopProfilers = profilers?.startProfilers(run, run.total - run.warmUp);
        loopDelay?.enable();
        start = { at: now(), cpu: process.cpuUsage() };
      },
    };
    handled = new Promise((resolve) => {
      events.finished = resolve;
      events.failed = (error) => resolve((failure ??= error));
    });
    const tally = new Tally(run, events);
    await client[run.role](run, run.isTimed ? timing(tally) : tally, events.failed);
  },

  async handleAll() {
    await handled;
    if (failure) throw failure;
  },

  stop() {
    const { user, system } = process.cpuUsage(start.cpu);
    stopProfilers?.();
    if (failure) throw failure;
    const measured = latencies?.subarray(run.warmUp);
    return {
      startedAt: start.at,
      cpuMicroseconds: user + system,
      peakMiB: peakMiB(),
      loopDelay: loopDelay && loopDelay.percentile(99) / 1e6,
      p50: measured && quantile(measured, 0.5),
      p99: measured && quantile(measured, 0.99),
    };
  },
});
