import { natsHarness } from '../brokers/nats-harness.js';
import { pulsarHarness } from '../brokers/pulsar-harness.js';

/** Each real broker, on its own port. */
export const tcpHarnesses = () => [natsHarness('current', 'tcp'), pulsarHarness({ binary: true })];
