import { describeChaos } from './suite.js';
import { natsVenue } from './venues/nats.js';
import { pulsarVenue } from './venues/pulsar.js';

describeChaos('NATS over nats://', (random) => natsVenue(random, 'tcp'), { seeds: 10, atOnce: 5 });
describeChaos('NATS over WebSocket', (random) => natsVenue(random, 'ws'), { seeds: 10, atOnce: 5 });
describeChaos('Pulsar over pulsar://', pulsarVenue, { seeds: 8, atOnce: 4 });
