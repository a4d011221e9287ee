import { MillraceError, wrapError } from '../support/errors.js';

/** A credential, or a function that gives a fresh one before every dial. */
export type TokenSource = string | (() => string | Promise<string>);

export async function fetchToken(source: TokenSource | undefined): Promise<string | undefined> {
  if (typeof source !== 'function') return source;
  let token: unknown;
  try {
    token = await source();
  } catch (error) {
    throw wrapError('AUTH_FAILED', 'The token function failed', error);
  }
  if (isToken(token)) return token;
  throw new MillraceError('AUTH_FAILED', `The token function must give ${TOKEN_RULE}`);
}

export const TOKEN_RULE = 'a string that is not empty and has no line breaks or control characters';

export function isToken(value: unknown): value is string {
  return typeof value === 'string' && value !== '' && !/[\p{Control}\p{Surrogate}]/u.test(value);
}
