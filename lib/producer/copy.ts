import type { Delivery } from '../seam/consuming.js';
import type { Protocol } from '../seam/protocol.js';
import type { Content } from '../seam/publishing.js';

/** The key under which a received message shows its delivery to the rest of Millrace. */
export const DELIVERY = Symbol('delivery');

export interface Received {
  readonly [DELIVERY]: Delivery;
}

/** A message as it came, with other properties. Where a broker takes no tombstone, it is an empty message. */
export function copyOf(origin: Delivery, properties: Content['properties'], { features }: Protocol): Content {
  return {
    data: origin.data(),
    key: origin.key(),
    properties,
    eventTime: origin.eventTime(),
    orderingKey: features.orderingKey === true ? origin.orderingKey?.() : undefined,
    isTombstone: features.tombstones === true && origin.isTombstone?.(),
    origin,
  };
}
