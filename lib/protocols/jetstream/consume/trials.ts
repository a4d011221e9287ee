// A trial is recorded as a marker that counts the trials begun.
import type { Trials } from '../../../seam/consuming.js';
import type { StreamDelivery } from './delivery.js';
import type { Markers } from './markers.js';

export function markerTrials(markers: Markers, durable: string): Trials<StreamDelivery> {
  const titleOf = (delivery: StreamDelivery): string =>
    `millrace-trial ${durable} ${delivery.id()} ${delivery.publishTime()}`;
  return {
    mayHaveCrashed: (delivery) => delivery.redeliveryCount() > delivery.handBacks(),
    async begin(delivery) {
      const unfinished = Number(await markers.read(titleOf(delivery))) || 0;
      await markers.write(titleOf(delivery), String(unfinished + 1));
      return unfinished;
    },
    end: (delivery) => markers.remove(titleOf(delivery)),
  };
}
