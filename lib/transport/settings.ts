import type { TlsOptions } from '#platform';
import type { Backoff } from '../support/backoff.js';
import type { Logger } from '../support/logger.js';
import type { TokenSource } from './token.js';

/** The client's options that concern connections, checked and with defaults filled in. */
export interface ConnectionSettings {
  readonly urls: readonly URL[];
  readonly token: TokenSource | undefined;
  readonly tls: TlsOptions | undefined;
  readonly connectTimeoutMs: number;
  readonly keepAliveMs: number;
  readonly reconnect: Backoff;
  readonly logger: Logger;
}

/** A URL without its user, password and query, any of which may be a credential. */
export function displayUrl({ protocol, host, pathname }: URL): string {
  return `${protocol}//${host}${pathname === '/' ? '' : pathname}`;
}
