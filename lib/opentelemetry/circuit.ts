import type { Attributes } from '@opentelemetry/api';
import type { Consumer } from '../consumer/consumer.js';
import type { Logger } from '../support/logger.js';
import { DESTINATION, SUBSCRIPTION, TEMPLATE } from './attributes.js';
import { perProvider } from './instruments.js';

const openings = perProvider((meter) =>
  meter.createCounter('millrace.consumer.circuit_openings', {
    unit: '{opening}',
    description: 'How often the circuit has opened.',
  }),
);

/** A circuit may open and close between two collections, which the consumer's health would not show. */
export function countCircuitOpenings<T>(consumer: Consumer<T>, attributes: Attributes, logger: Logger): void {
  const topic = attributes[DESTINATION] ?? attributes[TEMPLATE] ?? 'several topics';
  const title = [attributes[SUBSCRIPTION] ?? 'a consumer', topic].join(' on ');
  consumer.on('circuit', (state) => {
    if (state === 'open') openings().add(1, attributes);
    // This handler makes the event a heard one, which the consumer does not log.
    if (consumer.listenerCount('circuit') === 1) logger.warn(`${title}: the circuit is ${state}`);
  });
}
