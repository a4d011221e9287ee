// Turns a broker's refusals into errors. Only what can never heal is permanent: a name that is busy may be held by
// this client's own dead socket, and a missing topic may come back. A first attempt fails on those all the same.
import { type ErrorCode, MillraceError, permanent } from '../../../support/errors.js';
import type { ServerError } from './wire/commands.js';

const MAX_QUOTED_CHARACTERS = 400;

const MEANINGS: Partial<Record<ServerError, readonly [ErrorCode, string?]>> = {
  AuthenticationError: ['AUTH_FAILED', 'Check token, tls.cert or pulsar({ auth })'],
  AuthorizationError: ['AUTH_FAILED', "Check the role's permissions on the namespace or topic"],
  TopicNotFound: ['TOPIC_NOT_FOUND'],
  SubscriptionNotFound: ['TOPIC_NOT_FOUND'],
  ConsumerBusy: ['SUBSCRIPTION_BUSY'],
  ConsumerAssignError: ['SUBSCRIPTION_BUSY'],
  IncompatibleSchema: ['SCHEMA_REFUSED'],
  InvalidTopicName: ['INVALID_OPTION'],
  UnsupportedVersionError: ['UNSUPPORTED'],
  NotAllowedError: ['INVALID_STATE'],
  ProducerBusy: ['INVALID_STATE'],
  ProducerFenced: ['INVALID_STATE'],
  TopicTerminatedError: ['INVALID_STATE'],
  ProducerBlockedQuotaExceededError: ['LIMIT_EXCEEDED'],
  ProducerBlockedQuotaExceededException: ['LIMIT_EXCEEDED'],
  ChecksumError: ['PROTOCOL_ERROR'],
};
const PERMANENT: readonly ServerError[] = [
  'IncompatibleSchema',
  'NotAllowedError',
  'ProducerFenced',
  'TopicTerminatedError',
];
const TRANSIENT: readonly ServerError[] = [
  'ServiceNotReady',
  'TooManyRequests',
  'MetadataError',
  'PersistenceError',
  'UnknownError',
];

/** Faults that some brokers report under a transient code, though no retry cures them. */
const MISLABELLED: readonly (readonly [RegExp, ServerError, ErrorCode, string?])[] = [
  [/do not have .* listener/, 'NotAllowedError', 'INVALID_OPTION', 'Check pulsar({ listenerName })'],
  [/(Namespace|Policies|Tenant).*(not found|does not exist)/i, 'TopicNotFound', 'TOPIC_NOT_FOUND'],
  [/(Incompatible|InvalidSchemaData)\w*Exception/, 'IncompatibleSchema', 'SCHEMA_REFUSED'],
];

/** The broker said no. */
export class Refusal extends MillraceError {
  /** Pulsar's name for the reason. */
  readonly serverError: ServerError;

  constructor(code: ErrorCode, message: string, serverError: ServerError) {
    super(code, message);
    this.serverError = serverError;
  }
}

/** `what` completes "Pulsar refused", as `to subscribe to "orders"` does. */
export function refusal(what: string, answer: { error?: ServerError; message?: string }): Refusal {
  const { error: given = 'UnknownError', message = '' } = answer;
  const text = message.slice(0, MAX_QUOTED_CHARACTERS).replace(/\p{Control}+/gu, ' ');
  const [, name = given, ...relabelled] =
    (TRANSIENT.includes(given) ? MISLABELLED.find(([pattern]) => pattern.test(text)) : undefined) ?? [];
  const [code = 'CONNECTION_FAILED', advice] = relabelled.length > 0 ? relabelled : (MEANINGS[name] ?? []);
  const sentences = [`Pulsar refused ${what} (${name})`, text.replace(/[.\s]+$/, ''), advice];
  const error = new Refusal(code, sentences.filter(Boolean).join('. '), name);
  if (PERMANENT.includes(name)) permanent(error);
  return error;
}

export function isRefusal(error: unknown, ...reasons: ServerError[]): error is Refusal {
  return error instanceof Refusal && reasons.includes(error.serverError);
}

/** Whether a fresh lookup may soon get another answer, as while a topic moves. */
export function isTransient(error: unknown): boolean {
  return isRefusal(error, ...TRANSIENT);
}
