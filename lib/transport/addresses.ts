// Reads the `url` option as people paste it. No text here quotes a URL, which may hold a credential.
import { isUrl } from '../support/kinds.js';
import { type Check, invalidOption, listOf } from '../support/options.js';

interface Scheme {
  /** Missing for WebSocket, which every broker may speak. */
  readonly server?: 'pulsar' | 'jetstream';
  readonly port?: number;
  /** The scheme to use instead, if this one never has TLS. */
  readonly encrypted?: string;
}

const SCHEMES: Partial<Record<string, Scheme>> = {
  'ws:': { encrypted: 'wss://' },
  'wss:': {},
  'nats:': { server: 'jetstream', port: 4222 },
  'tls:': { server: 'jetstream', port: 4222 },
  'pulsar:': { server: 'pulsar', port: 6650, encrypted: 'pulsar+ssl://' },
  'pulsar+ssl:': { server: 'pulsar', port: 6651 },
};
const RULE = 'a ws:// or wss:// URL, or one that starts with nats://, tls://, pulsar:// or pulsar+ssl://';
const BEFORE_A_SCHEME = /,\s*(?=[a-z+]+:\/\/)/i;

export function schemeOf({ protocol }: URL): Scheme {
  return SCHEMES[protocol] ?? {};
}

/** A URL without its user, password and query, any of which may be a credential. */
export function displayUrl({ protocol, host, pathname }: URL): string {
  return `${protocol}//${host}${pathname === '/' ? '' : pathname}`;
}

/** Gives at least one URL, all for the same kind of port. Those for a broker's own port name its number. */
export const brokerUrls: Check<[URL, ...URL[]]> = (value, name) => {
  const [first, ...rest] = Array.isArray(value) ? listOf(urlsIn)(value, name).flat() : urlsIn(value, name);
  if (!first) throw invalidOption(`${name} must hold at least one URL`);
  const other = rest.find((url) => schemeOf(url).server !== schemeOf(first).server);
  if (other) throw invalidOption(`${name} must not mix ${first.protocol}// with ${other.protocol}//`);
  return [first, ...rest];
};

const urlsIn: Check<URL[]> = (value, name) => {
  const given = isUrl(value) ? value.href : value;
  if (typeof given !== 'string') throw invalidOption(`${name} must be ${RULE}`);
  const text = given.trim();
  // A WebSocket's query may hold a comma, and a URL after it.
  const parts = /^wss?:.*\?/i.test(text) ? [text] : text.split(BEFORE_A_SCHEME);
  return parts.flatMap((part) => parse(part, name));
};

function parse(text: string, name: string): URL[] {
  const [, scheme = '', user = '', hosts = ''] = /^([a-z+]+:)\/\/(.*@)?(.*)$/is.exec(text) ?? [];
  const { server, port } = SCHEMES[scheme.toLowerCase()] ?? refuseScheme(scheme, name);
  const malformed = (): Error =>
    invalidOption(
      `${name} must be ${RULE}, and this one is malformed. Check its host and port, and percent-encode ` +
        'a #, ? or / in a password',
    );
  if (!server) {
    if (text.includes('#') || !URL.canParse(text)) throw malformed();
    return [new URL(text)];
  }
  return hosts
    .replace(/[\s,]+$/, '')
    .split(',')
    .map((host) => {
      const href = `${scheme}//${user}${host.trim()}`;
      if (/[#?/]/.test(user) || !URL.canParse(href)) throw malformed();
      const url = new URL(href);
      if (url.hostname === '') throw malformed();
      if (url.search || url.hash || !/^\/*$/.test(url.pathname)) {
        throw invalidOption(
          `${name} takes only a host and a port after ${url.protocol}//, and no path or query`,
        );
      }
      url.pathname = '';
      url.port ||= String(port);
      return url;
    });
}

function refuseScheme(scheme: string, name: string): never {
  const advice = /^https?:/i.test(scheme)
    ? ". If this is Pulsar's admin address, use pulsar:// with the broker's port, by default 6650"
    : '';
  throw invalidOption(`${name} must be ${RULE}${advice}`);
}
