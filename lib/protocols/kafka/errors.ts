// What each of Kafka's error codes means for the one who asked.
import { type ErrorCode, MillraceError, permanent } from '../../support/errors.js';

const MAX_QUOTED_CHARACTERS = 400;

/**
 * - `message`: it concerns the records that were sent, which can never be stored. Others go on.
 * - `final`: no retry can help.
 * - `at-first`: it fails a first attempt at once. After a success it is tried again, since an operator may mend it.
 * - `passing`: a fresh lookup soon gets another answer, as while a leader is elected.
 */
export type Verdict = 'message' | 'final' | 'at-first' | 'passing';

type Meaning = readonly [number: number, verdict: Verdict, code?: ErrorCode, advice?: string];

const CHECK_ACLS = "Check the user's ACLs";
const CHECK_AUTH = 'Check kafka({ auth }), token or tls.cert';
const TOO_FEW_REPLICAS = "Fewer are in sync than the topic's min.insync.replicas";

const MEANINGS = {
  UNKNOWN_SERVER_ERROR: [-1, 'passing'],
  OFFSET_OUT_OF_RANGE: [1, 'passing'],
  CORRUPT_MESSAGE: [2, 'passing', 'PROTOCOL_ERROR'],
  UNKNOWN_TOPIC_OR_PARTITION: [3, 'passing', 'TOPIC_NOT_FOUND'],
  LEADER_NOT_AVAILABLE: [5, 'passing'],
  NOT_LEADER_OR_FOLLOWER: [6, 'passing'],
  REQUEST_TIMED_OUT: [7, 'passing', 'TIMEOUT'],
  BROKER_NOT_AVAILABLE: [8, 'passing'],
  REPLICA_NOT_AVAILABLE: [9, 'passing'],
  MESSAGE_TOO_LARGE: [10, 'message', 'LIMIT_EXCEEDED', "The topic's max.message.bytes sets the limit"],
  OFFSET_METADATA_TOO_LARGE: [12, 'passing', 'LIMIT_EXCEEDED'],
  NETWORK_EXCEPTION: [13, 'passing'],
  COORDINATOR_LOAD_IN_PROGRESS: [14, 'passing'],
  COORDINATOR_NOT_AVAILABLE: [
    15,
    'passing',
    'CONNECTION_FAILED',
    'If that lasts, check that as many brokers are up as offsets.topic.replication.factor needs',
  ],
  NOT_COORDINATOR: [16, 'passing'],
  INVALID_TOPIC_EXCEPTION: [17, 'final', 'INVALID_OPTION'],
  RECORD_LIST_TOO_LARGE: [18, 'message', 'LIMIT_EXCEEDED', "The topic's segment.bytes sets the limit"],
  NOT_ENOUGH_REPLICAS: [19, 'passing', 'CONNECTION_FAILED', TOO_FEW_REPLICAS],
  NOT_ENOUGH_REPLICAS_AFTER_APPEND: [20, 'passing', 'CONNECTION_FAILED', TOO_FEW_REPLICAS],
  ILLEGAL_GENERATION: [22, 'passing'],
  INCONSISTENT_GROUP_PROTOCOL: [
    23,
    'at-first',
    'SUBSCRIPTION_BUSY',
    "The group's members must be consumers that offer the range, roundrobin or cooperative-sticky assignor",
  ],
  INVALID_GROUP_ID: [24, 'final', 'INVALID_OPTION'],
  UNKNOWN_MEMBER_ID: [25, 'passing'],
  INVALID_SESSION_TIMEOUT: [
    26,
    'final',
    'INVALID_OPTION',
    "kafka({ sessionTimeoutMs }) must lie within the broker's group.min.session.timeout.ms and group.max.session.timeout.ms",
  ],
  REBALANCE_IN_PROGRESS: [27, 'passing'],
  INVALID_COMMIT_OFFSET_SIZE: [28, 'passing', 'LIMIT_EXCEEDED'],
  TOPIC_AUTHORIZATION_FAILED: [29, 'at-first', 'AUTH_FAILED', `${CHECK_ACLS} on the topic`],
  GROUP_AUTHORIZATION_FAILED: [30, 'at-first', 'AUTH_FAILED', `${CHECK_ACLS} on the group`],
  CLUSTER_AUTHORIZATION_FAILED: [31, 'at-first', 'AUTH_FAILED', `${CHECK_ACLS} on the cluster`],
  INVALID_TIMESTAMP: [32, 'message', 'INVALID_STATE', "Check this machine's clock"],
  UNSUPPORTED_SASL_MECHANISM: [33, 'at-first', 'AUTH_FAILED', CHECK_AUTH],
  ILLEGAL_SASL_STATE: [34, 'at-first', 'AUTH_FAILED', 'This port does not use SASL'],
  UNSUPPORTED_VERSION: [35, 'final', 'UNSUPPORTED', 'Millrace needs Kafka 2.8 or later'],
  TOPIC_ALREADY_EXISTS: [36, 'passing'],
  INVALID_REPLICATION_FACTOR: [38, 'at-first', 'INVALID_STATE'],
  NOT_CONTROLLER: [41, 'passing'],
  INVALID_REQUEST: [42, 'at-first', 'PROTOCOL_ERROR'],
  UNSUPPORTED_FOR_MESSAGE_FORMAT: [43, 'final', 'UNSUPPORTED'],
  POLICY_VIOLATION: [44, 'at-first', 'INVALID_STATE'],
  OUT_OF_ORDER_SEQUENCE_NUMBER: [45, 'passing'],
  DUPLICATE_SEQUENCE_NUMBER: [46, 'passing'],
  INVALID_PRODUCER_EPOCH: [47, 'passing'],
  KAFKA_STORAGE_ERROR: [56, 'passing'],
  SASL_AUTHENTICATION_FAILED: [58, 'at-first', 'AUTH_FAILED', CHECK_AUTH],
  UNKNOWN_PRODUCER_ID: [59, 'passing'],
  GROUP_ID_NOT_FOUND: [69, 'at-first', 'TOPIC_NOT_FOUND'],
  LISTENER_NOT_FOUND: [72, 'passing'],
  FENCED_LEADER_EPOCH: [74, 'passing'],
  UNKNOWN_LEADER_EPOCH: [75, 'passing'],
  UNSUPPORTED_COMPRESSION_TYPE: [76, 'final', 'UNSUPPORTED'],
  OFFSET_NOT_AVAILABLE: [78, 'passing'],
  MEMBER_ID_REQUIRED: [79, 'passing'],
  GROUP_MAX_SIZE_REACHED: [81, 'at-first', 'SUBSCRIPTION_BUSY', "The broker's group.max.size sets the limit"],
  GROUP_SUBSCRIBED_TO_TOPIC: [86, 'at-first', 'SUBSCRIPTION_BUSY', 'Close its other consumers first'],
  INVALID_RECORD: [87, 'message', 'INVALID_STATE'],
  UNSTABLE_OFFSET_COMMIT: [88, 'passing'],
  THROTTLING_QUOTA_EXCEEDED: [89, 'passing', 'LIMIT_EXCEEDED'],
  UNKNOWN_TOPIC_ID: [100, 'passing', 'TOPIC_NOT_FOUND'],
  INCONSISTENT_TOPIC_ID: [103, 'passing'],
} as const satisfies Record<string, Meaning>;

/** Kafka's own name for an error code. */
export type Reason = keyof typeof MEANINGS;

const REASONS = new Map<number, Reason>(
  Object.entries(MEANINGS).map(([reason, [number]]) => [number, reason as Reason]),
);

/** Undefined for 0, which is success, and for a code that is not in the table. */
export function reasonOf(number: number): Reason | undefined {
  return REASONS.get(number);
}

export function numberOf(reason: Reason): number {
  return MEANINGS[reason][0];
}

/** The broker said no. */
export class Refusal extends MillraceError {
  readonly reason: Reason | undefined;
  readonly verdict: Verdict;

  /** `what` completes "Kafka refused", as `to read "orders"` does. `said` is the broker's own text. */
  constructor(what: string, error: number | Reason, said = '') {
    const number = typeof error === 'number' ? error : numberOf(error);
    const reason = reasonOf(number);
    const [, verdict, code = 'CONNECTION_FAILED', advice]: Meaning = reason
      ? MEANINGS[reason]
      : [number, 'at-first'];
    const quoted = said.slice(0, MAX_QUOTED_CHARACTERS).replace(/\p{Control}+/gu, ' ');
    const sentences = [
      `Kafka refused ${what} (${reason ?? `error ${number}`})`,
      quoted.trim().replace(/\.$/, ''),
      advice,
    ];
    super(code, sentences.filter(Boolean).join('. '));
    this.reason = reason;
    this.verdict = verdict;
    if (verdict === 'final' || verdict === 'message') permanent(this);
  }
}

/** Gives back an answer, or a part of one, unless it is missing or holds an error. */
export function accepted<A extends { readonly error: number; readonly message?: string }>(
  answer: A | undefined,
  what: string,
): A {
  if (!answer) throw new MillraceError('PROTOCOL_ERROR', `Kafka left out its answer to the request ${what}`);
  if (answer.error !== 0) throw new Refusal(what, answer.error, answer.message);
  return answer;
}

export function isRefusal(error: unknown, ...reasons: Reason[]): error is Refusal {
  return error instanceof Refusal && reasons.some((reason) => reason === error.reason);
}

export function isPassing(error: unknown): error is Refusal {
  return error instanceof Refusal && error.verdict === 'passing';
}
