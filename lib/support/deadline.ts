import { type Timer, unrefIf } from './promises.js';

/** So a deadline lasts for at least half this many turns of the event loop, however long each is blocked. */
const STEPS = 100;
const MIN_STEP_MS = 5;

/**
 * Calls back after `delayMs` in which the process could have heard an answer, and returns a function that cancels.
 * Time passes in steps, and a step that the event loop held up counts for two at most.
 */
export function startDeadline(delayMs: number, expired: () => void, isBackground = false): () => void {
  let leftMs = delayMs;
  let timer: Timer;
  const step = (): void => {
    const stepMs = Math.min(leftMs, Math.max(MIN_STEP_MS, delayMs / STEPS));
    const startedAt = performance.now();
    timer = setTimeout(() => {
      leftMs -= Math.min(2 * stepMs, Math.max(stepMs, performance.now() - startedAt));
      if (leftMs > 0) step();
      else expired();
    }, stepMs);
    unrefIf(isBackground, timer);
  };
  step();
  return () => clearTimeout(timer);
}
