import { platform } from '#platform';
import type { TlsOptions } from './platform/platform.js';
import type { Protocol } from './seam/protocol.js';
import { PROTOCOL_ADVICE } from './support/wrong-protocol.js';
import { native } from './protocols/native/index.js';
import { backoffFields, resolveBackoff } from './support/backoff.js';
import { MillraceError } from './support/errors.js';
import { type Logger, logger } from './support/logger.js';
import {
  type Check,
  fields,
  invalidOption,
  listOf,
  milliseconds,
  optional,
  rule,
  secret,
  text,
} from './support/options.js';
import type { ConnectionSettings } from './transport/settings.js';
import { isToken, TOKEN_RULE, type TokenSource } from './transport/token.js';

/** What `new Client()` takes. */
export interface ClientOptions {
  /** The broker's `ws://` or `wss://` address. Several are tried in turn. */
  url: string | URL | readonly (string | URL)[];
  /** `pulsar()` or `jetstream()`. Default: the embedded broker's. */
  protocol?: Protocol;
  /** A credential, or a function that is called for a fresh one before every dial. */
  token?: TokenSource;
  /** Certificates for `wss://`. Node only. */
  tls?: TlsOptions;
  /** The time for one connection attempt, from token to ready. Default 10,000. */
  connectTimeoutMs?: number;
  /** Probe after this much silence, and drop the connection if as long again brings no answer. Default 15,000. */
  keepAliveMs?: number;
  /** The wait between attempts, which doubles and has jitter. Default: from 100 to 10,000. */
  reconnect?: { minDelayMs?: number; maxDelayMs?: number };
  /** Gets the faults that nobody listens for. Default: `console`, for warnings and errors. */
  logger?: Logger;
}

const DEFAULT_RECONNECT = { minDelayMs: 100, maxDelayMs: 10_000 };

/** The text never quotes the URL, which may hold a credential. */
const webSocketUrl: Check<URL> = (value, name) => {
  const given = value instanceof URL ? value.href : value;
  if (typeof given === 'string' && /^wss?:\/\/[^#]+$/i.test(given) && URL.canParse(given))
    return new URL(given);
  const scheme = typeof given === 'string' ? given : '';
  const server = /^pulsar\b.*:\/\//i.test(scheme)
    ? 'pulsar'
    : /^(nats|tls):\/\//i.test(scheme) && 'jetstream';
  const advice = server ? `. For ${PROTOCOL_ADVICE[server]}` : '';
  throw invalidOption(`${name} must be a ws:// or wss:// URL, with the broker's WebSocket port${advice}`);
};

const tlsOptions: Check<TlsOptions> = (value, name) => {
  if (platform.isBrowser) {
    throw new MillraceError('UNSUPPORTED', 'tls is for Node. A browser uses its own certificates');
  }
  const isPem = (given: unknown): boolean => typeof given === 'string' || given instanceof Uint8Array;
  const pem = optional(secret<string | Uint8Array>('PEM, as a string or bytes', isPem));
  const pems = secret<TlsOptions['ca']>('PEM, or an array of it', (given) => [given].flat().every(isPem));
  return fields({ ca: optional(pems), cert: pem, key: pem, servername: optional(text) })(value, name);
};

const clientFields = fields(
  {
    url: (value, name) =>
      Array.isArray(value) ? listOf(webSocketUrl)(value, name) : [webSocketUrl(value, name)],
    protocol: optional(
      rule<Protocol>(
        "pulsar() from 'millrace/pulsar' or jetstream() from 'millrace/jetstream'",
        (value) => typeof (value as Partial<Protocol> | null)?.subscription === 'function',
      ),
    ),
    token: optional(
      secret<TokenSource>(
        `${TOKEN_RULE}, or a function`,
        (value) => typeof value === 'function' || isToken(value),
      ),
    ),
    tls: optional(tlsOptions),
    connectTimeoutMs: optional(milliseconds(1), 10_000),
    keepAliveMs: optional(milliseconds(1), 15_000),
    reconnect: fields(backoffFields),
    logger,
  },
  {
    serviceUrl: 'url',
    servers: 'url',
    authentication: 'token',
    tlsTrustCertsFilePath: 'tls.ca',
  },
);

/** @internal */
export function clientSettings(options: unknown): { protocol: Protocol; transport: ConnectionSettings } {
  const { url: urls, protocol = native(), reconnect, ...rest } = clientFields(options, 'new Client()');
  if (urls.length === 0) throw invalidOption('url must hold at least one URL');
  if (!platform.isBrowser && rest.tls && urls.some((url) => url.protocol === 'ws:')) {
    throw invalidOption('tls is set, but url starts with ws://, which is not encrypted. Use wss://');
  }
  return {
    protocol,
    transport: { ...rest, urls, reconnect: resolveBackoff(reconnect, DEFAULT_RECONNECT, 'reconnect') },
  };
}
