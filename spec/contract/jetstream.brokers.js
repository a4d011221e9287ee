import { natsHarness } from '../brokers/nats-harness.js';
import { NATS_RELEASES } from '../brokers/nats-releases.js';
import { describeContract } from './contract.js';

for (const release of NATS_RELEASES) describeContract(natsHarness(release));
