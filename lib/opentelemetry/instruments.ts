// The API has no stand-in that forwards to a meter provider registered later, as it has for tracers.
// So instruments are looked up at each use, and made once for each provider.
import { type Meter, type MeterProvider, metrics } from '@opentelemetry/api';

export const SCOPE = 'millrace';

/** Gives a function that returns what `make` made of the current provider's meter. */
export function perProvider<T>(make: (meter: Meter) => T): () => T {
  const made = new WeakMap<MeterProvider, T>();
  return () => {
    const provider = metrics.getMeterProvider();
    let instruments = made.get(provider);
    if (instruments === undefined) made.set(provider, (instruments = make(provider.getMeter(SCOPE))));
    return instruments;
  };
}

const SECONDS = {
  unit: 's',
  advice: {
    explicitBucketBoundaries: [0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.25, 0.5, 0.75, 1, 2.5, 5, 7.5, 10],
  },
};

export const messagingInstruments = perProvider((meter) => ({
  consumed: meter.createCounter('messaging.client.consumed.messages', {
    unit: '{message}',
    description: 'Deliveries handed to a listener, pulled, or refused by the schema.',
  }),
  processDuration: meter.createHistogram('messaging.process.duration', {
    ...SECONDS,
    description: 'How long listener calls took.',
  }),
  sent: meter.createCounter('messaging.client.sent.messages', {
    unit: '{message}',
    description: 'Messages that producers sent to the broker, whatever its answer.',
  }),
  operationDuration: meter.createHistogram('messaging.client.operation.duration', {
    ...SECONDS,
    description: 'How long sends and pulls took.',
  }),
}));
