import { natsHarness } from '../brokers/nats-harness.js';
import { NATS_TARGETS } from '../brokers/nats-releases.js';
import { describeContract } from './contract.js';

for (const [release, transport] of NATS_TARGETS) describeContract(natsHarness(release, transport));
