// Limits that hold on every broker. docs/limits.md lists them.
import { platform } from '#platform';
import { MillraceError } from './errors.js';
import { type Check, invalid } from './options.js';

export const MAX_FRAME_BYTES = 100 * 1024 * 1024;
export const MAX_NAME_BYTES = 1024;
export const MAX_TOPICS = 256;
export const MAX_PROPERTIES = 1000;
/** A message's key and properties together. */
export const MAX_METADATA_BYTES = 256 * 1024;

/** The latest time that a Date can hold. */
export const MAX_DATE_MS = 8.64e15;

export function limitExceeded(what: string, actual: number, limit: number): MillraceError {
  return new MillraceError('LIMIT_EXCEEDED', `${what} is ${actual}, over the limit of ${limit}`);
}

/** A lone surrogate has no UTF-8 form, so it would arrive as another character. */
export function isWellFormed(text: string): boolean {
  return !/\p{Surrogate}/u.test(text);
}

/** A topic's, subscription's or consumer's name. A protocol may refuse more. */
export const brokerName: Check<string> = (value, name) => {
  if (
    typeof value !== 'string' ||
    !/^[^\p{Control}\p{Surrogate}]+$/u.test(value.slice(0, MAX_NAME_BYTES * 2))
  ) {
    throw invalid(name, 'a string that is not empty and has no control characters', value);
  }
  const bytes = value.length > MAX_NAME_BYTES ? value.length : platform.encodeText(value).length;
  if (bytes > MAX_NAME_BYTES) throw limitExceeded(`The length of ${name}`, bytes, MAX_NAME_BYTES);
  return value;
};
