import { isUtf8 } from 'node:buffer';
import type { Message } from '../index.js';
import { escapeControls, escapePayload } from './escaping.js';

/** A message's line, without its line feed. */
export type Format = (message: Message) => Uint8Array;

export function chooseFormat(asJson: boolean, forTerminal: boolean): Format {
  if (asJson) return (message) => Buffer.from(escapeControls(toJson(message)));
  return forTerminal ? (message) => Buffer.from(escapePayload(message.data as Buffer)) : ({ data }) => data;
}

/** Every object has every field, so that a reader needs no special cases. */
function toJson(message: Message): string {
  const { id, topic, key = null, properties, publishTime, eventTime = null, redeliveryCount } = message;
  const encoding = isUtf8(message.data) ? 'utf8' : 'base64';
  const data = (message.data as Buffer).toString(encoding);
  return JSON.stringify({
    id,
    topic,
    key,
    data,
    encoding,
    properties,
    publishTime,
    eventTime,
    redeliveryCount,
  });
}
