import {
  type Attributes,
  type Context,
  isSpanContextValid,
  type Link,
  propagation,
  ROOT_CONTEXT,
  type TextMapGetter,
  trace,
} from '@opentelemetry/api';

type Properties = Readonly<Record<string, string>>;

/** Producers in other languages write `Traceparent`, as HTTP libraries do. */
const ignoringCase: TextMapGetter<Properties> = {
  keys: (properties) => Object.keys(properties),
  get: (properties, wanted) =>
    Object.entries(properties).find(([name]) => name.toLowerCase() === wanted.toLowerCase())?.[1],
};

/** The trace context and baggage that a message's properties carry. */
export function contextIn(properties: Properties): Context {
  return propagation.extract(ROOT_CONTEXT, properties, ignoringCase);
}

export function linksTo(context: Context, attributes?: Attributes): Link[] {
  const spanContext = trace.getSpanContext(context);
  return spanContext && isSpanContextValid(spanContext) ? [{ context: spanContext, attributes }] : [];
}
