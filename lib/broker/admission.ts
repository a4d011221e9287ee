// Who may connect.
import { createHash, timingSafeEqual } from 'node:crypto';
import type { IncomingMessage } from 'node:http';

export interface Refusal {
  readonly status: number;
  readonly text: string;
}

export const NOT_PULSAR =
  "This is Millrace's embedded broker, not Pulsar: leave the client's protocol option out";

const FOREIGN_ORIGIN: Refusal = {
  status: 403,
  text: "Add this page's origin to the broker's allowedOrigins.",
};
const NOT_WEBSOCKET: Refusal = {
  status: 426,
  text: "This is Millrace's embedded broker. Connect to it with a Millrace client and a ws:// URL.",
};

/** Compares digests, so that the time taken tells nothing of the token, not even its length. */
export function tokenCheck(expected: string | undefined): (given: string | undefined) => boolean {
  if (expected === undefined) return () => true;
  const digest = (token: string): Buffer => createHash('sha256').update(token).digest();
  const wanted = digest(expected);
  return (given = '') => timingSafeEqual(digest(given), wanted);
}

export function refuseRequest(request: IncomingMessage): Refusal {
  return isForPulsar(request) ? { status: 421, text: NOT_PULSAR } : NOT_WEBSOCKET;
}

/** Every browser sends an origin. Any other client could send whichever it liked, so it needs none. */
export function refuseOrigin(
  { headers: { origin } }: IncomingMessage,
  allowed: readonly string[],
): Refusal | undefined {
  return origin === undefined || allowed.includes(origin) || isLoopback(origin) ? undefined : FOREIGN_ORIGIN;
}

export function isForPulsar({ url = '' }: IncomingMessage): boolean {
  return /^\/(ws|admin)\/(v\d|consumer|producer|reader)\//.test(url);
}

function isLoopback(origin: string): boolean {
  return /^https?:\/\/(([a-z\d-]+\.)*localhost|127(\.\d{1,3}){3}|\[::1\])(:\d+)?$/.test(origin);
}
