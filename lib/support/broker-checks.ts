// Checks that the options of consumers, producers and sends have in common.
import { isBytes, isDate, isPlainObject } from './kinds.js';
import { isWellFormed, limitExceeded, MAX_DATE_MS, MAX_PROPERTIES } from './limits.js';
import { type Check, integer, invalid, milliseconds, optional, rule, secret, show } from './options.js';

export const unicodeText = rule<string>(
  'a string without lone surrogates',
  (value) => typeof value === 'string' && isWellFormed(value),
);

/** Gives a copy. */
export function recordOf<T>(check: Check<T>, what: string): Check<Record<string, T>> {
  return (value, name) => {
    if (!isPlainObject(value)) throw invalid(name, `a plain object of ${what}`, value);
    const entries = Object.entries(value);
    if (entries.length > MAX_PROPERTIES)
      throw limitExceeded('The number of properties', entries.length, MAX_PROPERTIES);
    return Object.fromEntries(
      entries.map(([key, item]) => [
        unicodeText(key, `A name in ${name}`),
        check(item, `${name}[${show(key)}]`),
      ]),
    );
  };
}

export const stringRecord = recordOf(unicodeText, 'strings');

export function isPem(value: unknown): value is string | Uint8Array {
  return typeof value === 'string' || isBytes(value);
}

export const pem = secret<string | Uint8Array>('PEM, as a string or bytes', isPem);

const epochMilliseconds = integer(0, MAX_DATE_MS);

/** Takes a Date too. */
export const epochTime: Check<number> = (value, name) =>
  epochMilliseconds(isDate(value) ? value.getTime() : value, name);

export const discoveryInterval = optional(milliseconds(1), 60_000);
