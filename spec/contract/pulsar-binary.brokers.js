import { pulsarHarness } from '../brokers/pulsar-harness.js';
import { describeContract } from './contract.js';

describeContract(pulsarHarness({ binary: true }));
