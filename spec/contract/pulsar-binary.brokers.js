import { pulsarHarness } from '../brokers/pulsar-harness.js';
import { describeBatchedEntries } from '../protocols/pulsar/binary/consume/batched-entries.js';
import { describeContract } from './contract.js';

for (const hasIndexAcks of [true, false]) {
  const harness = pulsarHarness({
    name: `pulsar:// with batch-index acks ${hasIndexAcks ? 'on' : 'off'}`,
    binary: true,
    settings: { webSocketServiceEnabled: false, acknowledgmentAtBatchIndexLevelEnabled: hasIndexAcks },
  });
  // First, because the contract stops the broker.
  describeBatchedEntries(harness, hasIndexAcks);
  describeContract(harness);
}
