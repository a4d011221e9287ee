import { type Check, invalidOption, milliseconds, optional } from './options.js';

export interface Backoff {
  readonly minDelayMs: number;
  readonly maxDelayMs: number;
}

/** The wait after the `failures`-th failure in a row: doubling, within the bounds. */
export function backoffDelay({ minDelayMs, maxDelayMs }: Backoff, failures: number): number {
  return Math.min(maxDelayMs, minDelayMs * 2 ** Math.min(failures - 1, 40));
}

/** The same, cut by up to a half at random, so that clients that failed together do not return together. */
export function jitteredDelay(backoff: Backoff, failures: number): number {
  return Math.max(backoff.minDelayMs, backoffDelay(backoff, failures) * (1 - Math.random() / 2));
}

export const backoffFields: Record<keyof Backoff, Check<number | undefined>> = {
  minDelayMs: optional(milliseconds()),
  maxDelayMs: optional(milliseconds()),
};

/** Fills in the bounds that a user left out. A default gives way to the bound that was given. */
export function resolveBackoff(given: Partial<Backoff>, defaults: Backoff, name: string): Backoff {
  const minDelayMs = given.minDelayMs ?? Math.min(defaults.minDelayMs, given.maxDelayMs ?? Infinity);
  const maxDelayMs = given.maxDelayMs ?? Math.max(defaults.maxDelayMs, minDelayMs);
  if (minDelayMs > maxDelayMs) throw invalidOption(`${name}.minDelayMs must not be above ${name}.maxDelayMs`);
  return { minDelayMs, maxDelayMs };
}
