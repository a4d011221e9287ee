import { type Attributes, context, SpanKind, trace } from '@opentelemetry/api';
import type { Interceptor } from '../consumer/dispatch/interceptors.js';
import { DESTINATION, MESSAGE_ID, operationAttributes, TEMPLATE } from './attributes.js';
import { recordFailure } from './failure.js';
import { messagingInstruments, SCOPE } from './instruments.js';
import { contextIn, linksTo } from './trace-context.js';

/** An interceptor that runs each call in a span of its own. It reads `consumer` at each call. */
export function traceProcessing(consumer: Attributes): Interceptor<unknown> {
  return async (message, next) => {
    const common = { ...consumer, ...operationAttributes('process') };
    const destination = common[TEMPLATE] ?? (common[DESTINATION] ??= message.topic);
    // The context that is active here is whichever opened the socket, and has nothing to do with this message.
    const carried = contextIn(message.properties);
    const attributes = {
      [DESTINATION]: message.topic,
      ...common,
      [MESSAGE_ID]: message.id,
      'millrace.message.attempt': message.attempt,
      'millrace.message.redelivery_count': message.redeliveryCount,
    };
    const options = { kind: SpanKind.CONSUMER, root: true, links: linksTo(carried), attributes };
    const span = trace.getTracer(SCOPE).startSpan(`process ${String(destination)}`, options, carried);
    const active = trace.setSpan(carried, span);
    if (message.attempt === 1) messagingInstruments().consumed.add(1, common, active);
    const start = performance.now();
    let failure: Attributes | undefined;
    try {
      await context.with(active, next);
    } catch (error) {
      failure = recordFailure(span, error);
      throw error;
    } finally {
      const seconds = (performance.now() - start) / 1000;
      span.end();
      messagingInstruments().processDuration.record(seconds, { ...common, ...failure }, active);
    }
  };
}
