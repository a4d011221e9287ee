// A fault travels as three fields: its code, its text, and whether no retry can cure it.
import { type ErrorCode, permanent, isPermanent, MillraceError } from '../../../support/errors.js';
import { asBoolean, asText } from './fields.js';

const MAX_TEXT_LENGTH = 1000;
const CODES: readonly string[] = [
  'AUTH_FAILED',
  'CONNECTION_FAILED',
  'INVALID_OPTION',
  'LIMIT_EXCEEDED',
  'SUBSCRIPTION_BUSY',
  'TOPIC_NOT_FOUND',
  'UNSUPPORTED',
] satisfies ErrorCode[];

export function encodeFault(error: MillraceError): unknown[] {
  return [error.code, error.message, isPermanent(error)];
}

export function decodeFault([code, text, isFinal]: readonly unknown[]): MillraceError {
  const error = new MillraceError(
    CODES.includes(asText(code, 'error code')) ? (code as ErrorCode) : 'PROTOCOL_ERROR',
    asText(text, 'error text').slice(0, MAX_TEXT_LENGTH),
  );
  return asBoolean(isFinal, 'error flag') ? permanent(error) : error;
}
