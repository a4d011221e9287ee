// CHAOS_SEEDS=1000 runs more seeds, CHAOS_FROM=17 starts at another, and CHAOS_AT_ONCE=1 runs each alone.
// A seed fixes the set-up and the streams of choices; real sockets and timers decide the rest, so a failure may take
// a few runs to come back. Seeds that run at once share only the event loop, whose delays are one more fault.
import { range } from '../support/waiting.js';
import { runChaos } from './run.js';

const setting = (name, fallback) => Number(process.env[name] ?? fallback);

/** `openVenue(random)` gives a broker to run on: see venues/. */
export function describeChaos(where, openVenue, { seeds, atOnce }) {
  const waiting = range(setting('CHAOS_SEEDS', seeds)).map((index) => index + setting('CHAOS_FROM', 1));

  describe(`under chaos on ${where}, every confirmed message is handled or dead-lettered, in key order and within bounds`, function () {
    this.timeout(300_000);
    while (waiting.length > 0) {
      const group = waiting.splice(0, setting('CHAOS_AT_ONCE', atOnce));
      it(`seeds ${group.join(', ')}`, async () => {
        const outcomes = await Promise.allSettled(group.map((seed) => runChaos(seed, openVenue)));
        const failures = outcomes.flatMap(({ reason }, at) =>
          reason ? `Seed ${group[at]}: ${reason.stack}` : [],
        );
        if (failures.length > 0) throw new Error(failures.join('\n\n'));
      });
    }
  });
}
