/* eslint-disable @typescript-eslint/no-extraneous-class -- pulsar-client's have only a constructor too. */
import { MillraceError } from '../support/errors.js';
import { invalidOption } from '../support/options.js';
import type { TokenSource } from '../transport/credentials.js';
import { type Given, isObject, objectOf } from './given.js';

/** What `authentication` takes. */
export type Authentication =
  AuthenticationToken | AuthenticationTls | AuthenticationBasic | AuthenticationOauth2 | AuthenticationAthenz;

/** What `AuthenticationOauth2` takes. */
export interface Oauth2Params {
  /** `'client_credentials'`. */
  type: string;
  /** The server's address, below which its settings are found. */
  issuer_url: string;
  /** Needed unless there is a `private_key`. */
  client_id?: string;
  /** Needed unless there is a `private_key`. */
  client_secret?: string;
  /** A JSON file with `client_id` and `client_secret`, as a path, a `file:` URL or a `data:` URL. */
  private_key?: string;
  /** Passed to the server. */
  audience?: string;
  /** Passed to the server. */
  scope?: string;
}

/** @internal */
export interface Credentials {
  readonly token?: TokenSource;
  readonly tls?: { readonly certificatePath: string; readonly privateKeyPath: string };
  readonly basic?: { readonly username: string; readonly password: string };
  readonly oauth2?: Given<Oauth2Params>;
}

/** Kept off the objects, so that logging a client's options shows no secret. */
const credentials = new WeakMap<object, Credentials>();

/** @internal */
export function credentialsOf(authentication: unknown): Credentials {
  return (isObject(authentication) && credentials.get(authentication)) || {};
}

function strings<const K extends string>(params: unknown, owner: string, ...names: K[]): Record<K, string> {
  const entries = names.map((name) => [name, objectOf<Record<string, string>>(params)?.[name]] as const);
  if (entries.every(([, value]) => typeof value === 'string'))
    return Object.fromEntries(entries) as Record<K, string>;
  throw invalidOption(`${owner} takes an object with ${names.join(' and ')} as strings`);
}

/** Signs in with a token. A function is called for each connection, and when the broker asks for a fresh one. */
export class AuthenticationToken {
  constructor(params: { token: string | (() => string) | (() => Promise<string>) }) {
    const token = objectOf<typeof params>(params)?.token;
    if (typeof token !== 'string' && typeof token !== 'function') {
      throw invalidOption('AuthenticationToken takes an object with token as a string or a function');
    }
    credentials.set(this, { token: token as TokenSource });
  }
}

/** Signs in with a client certificate. */
export class AuthenticationTls {
  constructor(params: { certificatePath: string; privateKeyPath: string }) {
    credentials.set(this, { tls: strings(params, 'AuthenticationTls', 'certificatePath', 'privateKeyPath') });
  }
}

/** Signs in with a name and a password. */
export class AuthenticationBasic {
  constructor(params: { username: string; password: string }) {
    credentials.set(this, { basic: strings(params, 'AuthenticationBasic', 'username', 'password') });
  }
}

/** Signs in with tokens from an OAuth 2 server. */
export class AuthenticationOauth2 {
  constructor(params: Oauth2Params) {
    const oauth2 = typeof params === 'string' ? parseJsonObject(params) : objectOf(params);
    if (!oauth2) throw invalidOption('AuthenticationOauth2 takes an object, or the JSON of one');
    credentials.set(this, { oauth2: { ...oauth2 } });
  }
}

/**
 * Gives nothing for what is no JSON object. The parser's own error would quote the text, which holds a secret.
 * @internal
 */
export function parseJsonObject(json: string): object | undefined {
  try {
    return objectOf(JSON.parse(json));
  } catch {
    return undefined;
  }
}

/** Not supported: the constructor throws `UNSUPPORTED`. */
export class AuthenticationAthenz {
  constructor(params: string | AthenzConfig | AthenzX509Config);
  constructor() {
    throw new MillraceError(
      'UNSUPPORTED',
      'Athenz is not supported. Sign in with a token, OAuth 2 or a client certificate',
    );
  }
}

/** What `AuthenticationAthenz` takes, for a service's key. */
export interface AthenzConfig extends Omit<AthenzX509Config, 'x509CertChain'> {
  /** Unused. */
  tenantDomain: string;
  /** Unused. */
  tenantService: string;
  /** Unused. */
  keyId?: string;
  /** Unused. */
  principalHeader?: string;
  /** Unused. */
  tokenExpirationTime?: string;
}

/** What `AuthenticationAthenz` takes, for a certificate. */
export interface AthenzX509Config {
  /** Unused. */
  ztsUrl: string;
  /** Unused. */
  providerDomain: string;
  /** Unused. */
  privateKey: string;
  /** Unused. */
  x509CertChain: string;
  /** Unused. */
  caCert?: string;
  /** Unused. */
  roleHeader?: string;
}
