// `stopAtEnd`: finds the moment when all that the topic held at the start is settled.
// A durable subscription's broker knows that. For a non-durable one it knows only what it has delivered,
// so the consumer must also have run out of work.
import { wrapError } from '../../support/errors.js';
import { Poller } from '../../support/poller.js';
import type { Reporter } from '../reporter.js';
import type { Counters } from '../state/counters.js';
import type { Sources } from './sources.js';

const POLL_MS = 100;
/** So many polls without progress suggest that an earlier message waits for credit that later ones have. */
const POLLS_BEFORE_ADMITTING = 20;

interface Setup {
  readonly sources: Sources;
  readonly isDurable: boolean;
  readonly counters: Counters;
  readonly reporter: Reporter;
  readonly isIdle: () => boolean;
  readonly flushAcks: () => Promise<void>;
  readonly reached: () => void;
}

export function watchForEnd({
  sources,
  isDurable,
  counters,
  reporter,
  isIdle,
  flushAcks,
  reached,
}: Setup): Poller {
  let progress = 0;
  let quietPolls = 0;
  let hasAdmitted = false;

  const poll = async (): Promise<void> => {
    const { acked, deadLettered, running, received } = counters;
    const isDown = sources.all.some((source) => source.isDown);
    quietPolls = !isDown && running === 0 && progress === acked + deadLettered ? quietPolls + 1 : 0;
    progress = acked + deadLettered;
    if (isDown) return;
    if (isIdle() || hasAdmitted) {
      await flushAcks();
      const ends = await sources.request((session) => session.hasReachedEnd());
      if (ends.every(Boolean) && (isDurable || (isIdle() && received === counters.received))) reached();
    }
    if (!isDurable || quietPolls < POLLS_BEFORE_ADMITTING) return;
    for (const source of sources.all) hasAdmitted = source.admitPastEnd() || hasAdmitted;
  };
  return new Poller(POLL_MS, poll, (error) =>
    reporter.warn(wrapError('CONNECTION_FAILED', 'Could not ask whether the end is reached', error)),
  );
}
