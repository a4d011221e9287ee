import {
  type Attributes,
  type Context,
  context,
  ROOT_CONTEXT,
  type Span,
  SpanKind,
  trace,
} from '@opentelemetry/api';
import type { Message } from '../consumer/message.js';
import { recordFailure } from './failure.js';
import { messagingInstruments, SCOPE } from './instruments.js';
import { type Messages, Operation } from './operation.js';
import { contextIn } from './trace-context.js';

/**
 * Gives a function that runs a call on a message, or on a batch, in a span of its own. It serves as an interceptor.
 * It reads `consumer` at each call.
 */
export function traceProcessing(
  consumer: Attributes,
  continueTraces = false,
): (messages: Messages, call: () => unknown) => Promise<void> {
  return async (messages, call) => {
    const operation = new Operation('process', consumer, messages);
    const { span, active } = startSpan(operation, continueTraces);
    operation.countConsumed(active);
    const start = performance.now();
    let failure: Attributes | undefined;
    try {
      await context.with(active, call);
    } catch (error) {
      failure = recordFailure(span, error);
      throw error;
    } finally {
      const seconds = (performance.now() - start) / 1000;
      span.end();
      messagingInstruments().processDuration.record(
        seconds,
        { ...operation.metricAttributes, ...failure },
        active,
      );
    }
  };
}

/** Gives a handler for a message that was turned away before any call, as by the schema. */
export function traceRejection(
  consumer: Attributes,
  continueTraces: boolean,
): (error: unknown, message: Message<unknown>) => void {
  return (error, message) => {
    const operation = new Operation('process', consumer, message);
    const { span, active } = startSpan(operation, continueTraces);
    operation.countConsumed(active, recordFailure(span, error));
    span.end();
  };
}

function startSpan(operation: Operation, continueTraces: boolean): { span: Span; active: Context } {
  const { spanName, spanAttributes: attributes, links, messages } = operation;
  const [only, second] = messages;
  // The context that is active here is that of `subscribe`, and has nothing to do with these messages.
  const carried = only && !second ? contextIn(only.properties) : ROOT_CONTEXT;
  const options = { kind: SpanKind.CONSUMER, root: !continueTraces, links, attributes };
  const span = trace.getTracer(SCOPE).startSpan(spanName, options, carried);
  return { span, active: trace.setSpan(carried, span) };
}
