import { platform } from '#platform';
import type { BrokerSendOptions } from '../seam/broker-options.js';
import type { Protocol } from '../seam/protocol.js';
import type { Content } from '../seam/publishing.js';
import { epochTime, stringRecord, unicodeText } from '../support/broker-checks.js';
import { brokerName, limitExceeded, MAX_METADATA_BYTES } from '../support/limits.js';
import { fields, integer, listOf, optional } from '../support/options.js';
import { requireFeatures } from '../transport/features.js';

/** What `send` takes beside the value. */
export interface SendOptions extends BrokerSendOptions {
  /** Consumers keep messages with the same key in order. */
  key?: string;
  /** Names and values that travel with the message. */
  properties?: Readonly<Record<string, string>>;
  /** Your own time for the event, as a Date or whole epoch milliseconds. */
  eventTime?: number | Date;
}

const brokerFields = {
  dedupId: optional(brokerName),
  deliverAt: optional(epochTime),
  orderingKey: optional(unicodeText),
  partition: optional(integer(0)),
  sequenceId: optional(integer(0)),
  replicateTo: optional(listOf(brokerName)),
};
const FEATURES = Object.keys(brokerFields) as (keyof typeof brokerFields)[];

const sendFields = fields(
  {
    key: optional(unicodeText),
    properties: optional(stringRecord),
    eventTime: optional(epochTime),
    ...brokerFields,
  },
  { headers: 'properties', partitionKey: 'key', eventTimestamp: 'eventTime', msgID: 'dedupId' },
);

/** @internal */
export function contentOf(data: Uint8Array, options: unknown, protocol: Protocol): Content {
  if (options === undefined) return { data, key: undefined, properties: undefined, eventTime: undefined };
  const checked = sendFields(options, 'send()');
  const { key, properties, eventTime, orderingKey = '' } = checked;
  checkMetadataSize(
    (key ?? '') + orderingKey + (properties ? Object.entries(properties).flat().join('') : ''),
  );
  if (FEATURES.every((feature) => checked[feature] === undefined))
    return { data, key, properties, eventTime };
  requireFeatures(protocol, FEATURES, checked);
  return { data, ...checked };
}

function checkMetadataSize(text: string): void {
  // A UTF-16 unit takes one to three bytes, so only lengths in between need counting.
  const needsCounting = text.length * 3 > MAX_METADATA_BYTES && text.length <= MAX_METADATA_BYTES;
  const bytes = needsCounting ? platform.encodeText(text).length : text.length;
  if (bytes > MAX_METADATA_BYTES)
    throw limitExceeded('The size of key and properties', bytes, MAX_METADATA_BYTES);
}
