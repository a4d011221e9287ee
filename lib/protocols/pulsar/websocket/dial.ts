// Opens Pulsar's sockets, and explains its refusals.
import { platform } from '#platform';
import type { Link, Socket, SocketHandler } from '../../../seam/link.js';
import { refuseForeignGreeting } from '../../../support/wrong-protocol.js';
import { type ErrorCode, MillraceError } from '../../../support/errors.js';
import { show } from '../../../support/options.js';
import { below, type Topic } from '../names.js';

export interface Endpoint {
  readonly topic: Topic;
  /** A producer has none. */
  readonly subscription?: string;
  readonly query?: Readonly<Record<string, string | number>>;
}

const TOO_LONG = ['LIMIT_EXCEEDED', 'The names and the token together must fit in 8 KiB'] as const;
const REFUSALS: Partial<Record<number, readonly [ErrorCode, string]>> = {
  400: ['INVALID_OPTION', 'Check the names of the topic and the subscription'],
  401: ['AUTH_FAILED', 'The token is missing, wrong or expired'],
  403: ['AUTH_FAILED', "The token's role lacks the permission"],
  404: [
    'TOPIC_NOT_FOUND',
    'Check that the topic and its namespace exist, that the server has webSocketServiceEnabled=true, ' +
      'and that url stops before /ws/v2',
  ],
  409: [
    'SUBSCRIPTION_BUSY',
    'Another client holds it exclusively, or with another subscriptionType or schema',
  ],
  414: TOO_LONG,
  429: ['CONNECTION_FAILED', 'The broker is throttling requests'],
  431: TOO_LONG,
  503: [
    'CONNECTION_FAILED',
    'The broker is unavailable, or the topic is terminated or over its backlog quota',
  ],
};

export function refusal(what: string, status: number): MillraceError {
  const [code, advice] = REFUSALS[status] ?? ['CONNECTION_FAILED', "The broker's log has the reason"];
  return new MillraceError(code, `The server refused ${what} (HTTP status ${status}). ${advice}`);
}

export function bearer({ token }: Link): Record<string, string> {
  return token === undefined ? {} : { authorization: `Bearer ${token}` };
}

export function dial(link: Link, { topic, subscription, query }: Endpoint, handler: SocketHandler): Socket {
  const isProducer = subscription === undefined;
  const url = below(
    link.url,
    isProducer
      ? `ws/v2/producer/${topic.path}`
      : `ws/v2/consumer/${topic.path}/${encodeURIComponent(subscription)}`,
  );
  for (const [name, value] of Object.entries(query ?? {})) url.searchParams.set(name, String(value));
  // A browser cannot set a header. Elsewhere the token stays out of the URL, which servers log.
  if (platform.isBrowser && link.token !== undefined) url.searchParams.set('token', link.token);

  const what = `${isProducer ? 'a producer' : `subscription ${show(subscription)}`} on ${show(topic.name)}`;
  let isFirstFrame = true;
  return link.dial(
    {
      frame(bytes) {
        if (isFirstFrame) refuseForeignGreeting(bytes, 'pulsar');
        isFirstFrame = false;
        handler.frame(bytes);
      },
      probe: () => handler.probe(),
      refused: (status) => refusal(what, status),
    },
    { url, headers: bearer(link) },
  );
}
