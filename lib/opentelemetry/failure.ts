import { type Attributes, type Span, SpanStatusCode } from '@opentelemetry/api';
import { describeError, type ErrorCode, MillraceError } from '../support/errors.js';
import { isError } from '../support/kinds.js';

/** What is recorded in place of the texts that may quote a payload, a key or a property. */
const SAFE_TEXTS: Partial<Record<ErrorCode, string>> = {
  DECODE_FAILED: 'The payload could not be decoded',
  INVALID_OPTION: 'A value or an option was refused',
};

/** Marks the span as failed, and gives the attribute that marks its metrics. */
export function recordFailure(span: Span, thrown: unknown): Attributes {
  const type = errorType(thrown);
  const safeText = safeTextFor(thrown);
  const message = safeText ?? describeError(thrown);
  const attributes = { 'error.type': type };
  span.setAttributes(attributes).setStatus({ code: SpanStatusCode.ERROR, message });
  // A stack starts with the error's own text.
  if (safeText) span.recordException({ name: type, message });
  else span.recordException(isError(thrown) ? thrown : message);
  return attributes;
}

function errorType(thrown: unknown): string {
  if (thrown instanceof MillraceError) return thrown.code;
  return (isError(thrown) && thrown.constructor.name) || '_OTHER';
}

function safeTextFor(thrown: unknown): string | undefined {
  if (thrown instanceof MillraceError) return SAFE_TEXTS[thrown.code];
  // A listener that runs JSON.parse or a validator itself.
  const isFromParser = isError(thrown) && (thrown.name === 'SyntaxError' || 'issues' in thrown);
  return isFromParser ? SAFE_TEXTS.DECODE_FAILED : undefined;
}
