import { platform } from '#platform';
import { wrapError } from './errors.js';

const BYTE_ORDER_MARK = 0xfeff;

/** Parses UTF-8 JSON, with or without a byte-order mark. Throws DECODE_FAILED. */
export function parseJsonPayload(data: Uint8Array): unknown {
  return parseJsonText(platform.decodeText(data));
}

export function parseJsonText(text: string): unknown {
  try {
    return JSON.parse(text.charCodeAt(0) === BYTE_ORDER_MARK ? text.slice(1) : text);
  } catch (error) {
    throw wrapError('DECODE_FAILED', 'The payload is not JSON', error);
  }
}
