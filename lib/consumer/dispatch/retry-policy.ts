import { type Backoff, backoffDelay } from '../../support/backoff.js';
import { type MillraceError, wrapError } from '../../support/errors.js';
import { milliseconds, optional } from '../../support/options.js';
import { isThenable } from '../../support/promises.js';
import type { Message } from '../message.js';

export interface RetryPolicy extends Backoff {
  readonly maxAttempts: number;
  readonly if: ((error: unknown, message: Message<unknown>) => unknown) | undefined;
  readonly delayMs: ((error: unknown, message: Message<unknown>) => unknown) | undefined;
}

export interface RetryDecision {
  /** `refused`: the user's `if` said no. `exhausted`: the attempts are used up. */
  readonly verdict: 'retry' | 'refused' | 'exhausted';
  /** The wait before another attempt, if there is one. */
  readonly delayMs: number;
  /** That wait is the user's, and not the backoff. */
  readonly isDelayGiven?: boolean;
  /** One of the user's functions failed, so the plain policy decided. */
  readonly fault?: MillraceError;
}

const delay = optional(milliseconds());

/** What follows a failed attempt. `failures` counts those held against the message, and may be 0. */
export function decideRetry(
  policy: RetryPolicy,
  error: unknown,
  message: Message<unknown>,
  failures: number,
): RetryDecision {
  const verdict = failures < policy.maxAttempts ? 'retry' : 'exhausted';
  const delayMs = backoffDelay(policy, Math.max(1, failures));
  try {
    const isRetried = policy.if ? policy.if(error, message) : true;
    if (isThenable(isRetried)) throw new TypeError('retry.if must not be async');
    if (!isRetried) return { verdict: 'refused', delayMs };
    const given = delay(policy.delayMs?.(error, message), 'The result of retry.delayMs');
    return { verdict, delayMs: given ?? delayMs, isDelayGiven: given !== undefined };
  } catch (thrown) {
    const fault = wrapError(
      'INVALID_OPTION',
      'A function in retry failed, so the usual backoff applies',
      thrown,
    );
    return { verdict, delayMs, fault };
  }
}
