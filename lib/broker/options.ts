import { type Check, fields, integer, invalid, listOf, optional, secret, text } from '../support/options.js';
import {
  DEFAULT_MAX_BYTES,
  DEFAULT_MAX_MESSAGE_BYTES,
  HIGHEST_MAX_MESSAGE_BYTES,
  MAX_TOKEN_BYTES,
} from './limits.js';

/** Options of `startBroker`. */
export interface BrokerOptions {
  /** Default 0: any free port. */
  port?: number;
  /** The address to listen on. Default `'127.0.0.1'`, which only this machine can reach. */
  host?: string;
  /** If set, clients must give the same `token`. */
  token?: string;
  /** Origins such as `'https://app.example.com'` whose pages may connect, besides those on loopback. */
  allowedOrigins?: readonly string[];
  /** The largest payload. Default 5 MiB; at most 64 MiB. */
  maxMessageBytes?: number;
  /** How much is kept over all topics. Default 512 MiB. */
  maxBytes?: number;
}

const token = secret<string>(
  `a string of 1 to ${MAX_TOKEN_BYTES} bytes with no line breaks or control characters`,
  (value) =>
    typeof value === 'string' &&
    Buffer.byteLength(value) <= MAX_TOKEN_BYTES &&
    /^[^\p{Control}\p{Surrogate}]+$/u.test(value),
);

/** Gives the origin as a browser would send it. */
const origin: Check<string> = (value, name) => {
  if (
    typeof value === 'string' &&
    /^[a-z][a-z\d+.-]*:\/\/[^/?#@*]+\/?$/i.test(value) &&
    URL.canParse(value)
  ) {
    const { protocol, host } = new URL(value);
    return `${protocol}//${host}`;
  }
  throw invalid(name, "an origin such as 'https://app.example.com', with no path or wildcard", value);
};

export const checkBrokerOptions = fields({
  port: optional(integer(0, 65_535), 0),
  host: optional(text, '127.0.0.1'),
  token: optional(token),
  allowedOrigins: optional(listOf(origin), []),
  maxMessageBytes: optional(integer(1, HIGHEST_MAX_MESSAGE_BYTES), DEFAULT_MAX_MESSAGE_BYTES),
  maxBytes: optional(integer(1), DEFAULT_MAX_BYTES),
} satisfies Record<keyof BrokerOptions, unknown>);

export type BrokerSettings = ReturnType<typeof checkBrokerOptions>;
