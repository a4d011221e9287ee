import { context, metrics, propagation, trace } from '@opentelemetry/api';
import { MeterProvider, MetricReader } from '@opentelemetry/sdk-metrics';
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-node';
import { expect } from 'chai';
import { startBroker } from '../../lib/broker/index.js';
import { InstrumentedClient } from '../../lib/opentelemetry/index.js';
import { afterSpec } from '../support/cleanup.js';
import { recordingLogger } from '../support/clients.js';
import { until } from '../support/waiting.js';

class Reader extends MetricReader {
  async onShutdown() {}
  async onForceFlush() {}
}

/** Registers the real SDK for one spec. */
export function startSdk() {
  const exporter = new InMemorySpanExporter();
  const reader = new Reader();
  new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).register();
  metrics.setGlobalMeterProvider(new MeterProvider({ readers: [reader] }));
  afterSpec(() => [trace, metrics, context, propagation].forEach((api) => api.disable()));
  const named = (name) => exporter.getFinishedSpans().filter((span) => span.name === name);
  return {
    spans: (name, count = 1) => until(() => named(name).length === count && named(name)),
    /** One collection: each metric by its name. */
    async collect() {
      const { resourceMetrics, errors } = await reader.collect();
      expect(errors).to.be.empty;
      const all = resourceMetrics.scopeMetrics.flatMap((scope) => scope.metrics);
      return Object.fromEntries(all.map((metric) => [metric.descriptor.name, metric]));
    },
  };
}
export const valuesOf = (metric) => metric?.dataPoints.map(({ value }) => value);
export const healthOf = (all) =>
  Object.fromEntries(
    all['millrace.consumer.count'].dataPoints.map(({ attributes, value }) => [
      attributes['millrace.consumer.status'],
      value,
    ]),
  );

export async function openMill(instrumentation) {
  const broker = await startBroker();
  afterSpec(() => broker.close());
  const logger = recordingLogger();
  const client = new InstrumentedClient({ url: broker.url, logger }, instrumentation);
  afterSpec(() => client.close({ timeoutMs: 100 }));
  return {
    broker,
    client,
    logger,
    producer: await client.createProducer({ topic: 'orders' }),
    subscribe: (options) => client.subscribe({ topic: 'orders', subscription: 'billing', ...options }),
    common: {
      'messaging.system': 'millrace',
      'messaging.destination.name': 'orders',
      'server.address': '127.0.0.1',
      'server.port': Number(new URL(broker.url).port),
    },
  };
}
export const operation = (name) => ({ 'messaging.operation.name': name, 'messaging.operation.type': name });
export const BILLING = { 'messaging.destination.subscription.name': 'billing' };
