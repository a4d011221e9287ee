import { embeddedHarness } from '../brokers/embedded-harness.js';
import { describeContract } from './contract.js';

describeContract(embeddedHarness());
