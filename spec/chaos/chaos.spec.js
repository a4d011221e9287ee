import { describeChaos } from './suite.js';
import { embeddedVenue } from './venues/embedded.js';

describeChaos('the embedded broker', embeddedVenue, { seeds: 8, atOnce: 4 });
