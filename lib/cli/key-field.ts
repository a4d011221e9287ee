import { isUtf8 } from 'node:buffer';
import { isWellFormed } from '../support/limits.js';
import { show } from '../support/options.js';
import { type Line, lineError } from './line-splitter.js';

const ARRAY_ADVICE = "It is not a JSON object. For an array, put one on each line with: jq -c '.[]'";

/** The key in a line's field. A name with dots is a path into nested objects, unless a field has that very name. */
export function keyOf({ number, data }: Line, field: string): string {
  const refuse = (problem: string): Error => lineError(number, problem);
  if (!isUtf8(data)) throw refuse('It is not UTF-8, so not JSON. Save the file as UTF-8');
  let record: unknown;
  try {
    record = JSON.parse(data.toString());
  } catch {
    // The parser's own text quotes the line, which is nothing for a log.
    if (data.toString('latin1', 0, 1) === '[') throw refuse(ARRAY_ADVICE);
    throw refuse('It is not JSON. With --key-field, put one JSON object on each line');
  }
  if (Array.isArray(record)) throw refuse(ARRAY_ADVICE);
  const key = fieldOf(record, field) ?? field.split('.').reduce(fieldOf, record);
  if (key === undefined || key === null)
    throw refuse(`It has no field ${show(field)}, which --key-field names`);
  if (typeof key === 'string' && isWellFormed(key)) return key;
  if (typeof key === 'number' && Math.abs(key) > Number.MAX_SAFE_INTEGER)
    throw refuse(`The field ${show(field)} is a number too large to read exactly. Put it in quotes`);
  if (typeof key === 'number' || typeof key === 'boolean') return String(key);
  throw refuse(`The field ${show(field)} cannot be a key. It must be Unicode text, a number or a boolean`);
}

function fieldOf(record: unknown, name: string): unknown {
  const isObject = typeof record === 'object' && record !== null && !Array.isArray(record);
  return isObject && Object.hasOwn(record, name) ? (record as Record<string, unknown>)[name] : undefined;
}
