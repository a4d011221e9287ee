import { type Attributes, type Span, SpanStatusCode } from '@opentelemetry/api';
import { describeError, MillraceError } from '../support/errors.js';

/** Marks the span as failed, and gives the attribute that marks its metrics. */
export function recordFailure(span: Span, thrown: unknown): Attributes {
  const message = describeError(thrown);
  const attributes = { 'error.type': errorType(thrown) };
  span.setAttributes(attributes).setStatus({ code: SpanStatusCode.ERROR, message });
  span.recordException(thrown instanceof Error ? thrown : message);
  return attributes;
}

function errorType(thrown: unknown): string {
  if (thrown instanceof MillraceError) return thrown.code;
  return (thrown instanceof Error && thrown.constructor.name) || '_OTHER';
}
