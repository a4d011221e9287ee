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

/** HTTP headers, or a function that gives them before every dial. */
export type HeaderSource =
  | Readonly<Record<string, string>>
  | (() => Readonly<Record<string, string>> | Promise<Readonly<Record<string, string>>>);

export async function fetchHeaders(
  source: HeaderSource | undefined,
): Promise<Readonly<Record<string, string>> | undefined> {
  if (typeof source !== 'function') return source;
  let headers: unknown;
  try {
    headers = await source();
  } catch (error) {
    throw wrapError('AUTH_FAILED', 'The headers function failed', error);
  }
  if (areHeaders(headers)) return headers;
  throw new MillraceError('AUTH_FAILED', `The headers function must give ${HEADERS_RULE}`);
}

export const HEADERS_RULE = 'a plain object of HTTP header names and one-line Latin-1 values';

export function areHeaders(value: unknown): value is Record<string, string> {
  return (
    Object.prototype.toString.call(value) === '[object Object]' &&
    Object.entries(value as object).every(
      ([name, text]) =>
        /^[\w!#$%&'*+.^`|~-]+$/.test(name) && typeof text === 'string' && /^[\t -~\xa0-\xff]*$/.test(text),
    )
  );
}
