// Turns a broker's refusals into errors. Only what can never heal is permanent: a name that is busy may be held by
// this client's own dead socket, and a missing topic may come back. A first attempt fails on those all the same.
import { type ErrorCode, MillraceError, permanent } from '../../../support/errors.js';
import type { ServerError } from './wire/commands.js';

const MAX_QUOTED_CHARACTERS = 400;

type Meaning = readonly [code: ErrorCode, advice?: string];

const MEANINGS: Partial<Record<ServerError, Meaning>> = {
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

interface Relabelling {
  readonly from: readonly ServerError[];
  readonly text: RegExp;
  readonly to: ServerError;
  readonly meaning?: Meaning;
}

/** Refusals whose code says the wrong thing about trying again. */
const MISLABELLED: readonly Relabelling[] = [
  {
    from: TRANSIENT,
    text: /do not have .* listener/,
    to: 'NotAllowedError',
    meaning: ['INVALID_OPTION', 'Check pulsar({ listenerName })'],
  },
  { from: TRANSIENT, text: /(Namespace|Policies|Tenant).*(not found|does not exist)/i, to: 'TopicNotFound' },
  { from: TRANSIENT, text: /(Incompatible|InvalidSchemaData)\w*Exception/, to: 'IncompatibleSchema' },
  {
    from: TRANSIENT,
    text: /shared consumer attempting to unsubscribe|has active.* consumers/,
    to: 'ConsumerBusy',
    meaning: ['SUBSCRIPTION_BUSY', 'Close its other consumers first'],
  },
  // Another client is finding out whether the subscription exists.
  { from: ['NotAllowedError'], text: /NonDurable subscription with the same name/, to: 'ServiceNotReady' },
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
  const relabelling = MISLABELLED.find((known) => known.from.includes(given) && known.text.test(text));
  const name = relabelling?.to ?? given;
  const [code, advice] = relabelling?.meaning ?? MEANINGS[name] ?? ['CONNECTION_FAILED'];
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
