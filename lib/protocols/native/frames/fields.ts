// Checks for decoded values. Each returns the value or throws a PROTOCOL_ERROR, which never quotes it.
import { MillraceError } from '../../../support/errors.js';

export function malformed(what: string): MillraceError {
  return new MillraceError('PROTOCOL_ERROR', `A native frame is malformed: bad ${what}`);
}

export function asCount(value: unknown, what: string, max = Number.MAX_SAFE_INTEGER): number {
  if (Number.isInteger(value) && (value as number) >= 0 && (value as number) <= max) return value as number;
  throw malformed(what);
}

export function asText(value: unknown, what: string): string {
  if (typeof value === 'string') return value;
  throw malformed(what);
}

export function asBoolean(value: unknown, what: string): boolean {
  if (typeof value === 'boolean') return value;
  throw malformed(what);
}

export function asBytes(value: unknown, what: string): Uint8Array {
  if (ArrayBuffer.isView(value)) return value as Uint8Array;
  throw malformed(what);
}

export function asList(value: unknown, what: string): unknown[] {
  if (Array.isArray(value)) return value;
  throw malformed(what);
}
