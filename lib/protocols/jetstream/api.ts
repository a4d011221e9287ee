// JetStream's request API. Durations in it are whole nanoseconds.
import { type ErrorCode, MillraceError } from '../../support/errors.js';
import type { NatsSocket, Reply } from './nats/connection.js';
import { malformed } from './nats/parser.js';

export const NANOS_PER_MS = 1e6;

const NO_CONSUMER = 10014;
export const NO_STREAM = 10059;

export interface ApiError {
  readonly code: number;
  readonly err_code: number;
  readonly description: string;
}

export interface StreamInfo {
  readonly created: string;
  readonly config: {
    readonly name: string;
    readonly subjects?: string[];
    readonly retention: 'limits' | 'interest' | 'workqueue';
    readonly mirror?: object;
    readonly sources?: object[];
    readonly subject_transform?: object;
  };
  readonly state: { readonly last_seq: number };
}

export interface ConsumerConfig {
  readonly description?: string;
  readonly ack_policy: string;
  readonly ack_wait?: number;
  readonly backoff?: number[];
  readonly deliver_subject?: string;
  readonly filter_subject?: string;
  readonly filter_subjects?: string[];
  readonly headers_only?: boolean;
  readonly inactive_threshold?: number;
  readonly max_deliver?: number;
  readonly max_waiting?: number;
  readonly max_batch?: number;
  readonly max_bytes?: number;
  readonly max_expires?: number;
  readonly priority_policy?: string;
  readonly priority_groups?: string[];
  readonly priority_timeout?: number;
}

export interface ConsumerInfo {
  readonly name: string;
  readonly created: string;
  readonly config: ConsumerConfig;
  readonly delivered: { readonly stream_seq: number };
  readonly num_pending: number;
  readonly num_ack_pending: number;
  readonly num_waiting: number;
  readonly priority_groups?: { readonly pinned_client_id?: string }[];
}

/** A stream's or a consumer's own limits, storage and account limits, and a message that is too large. */
const LIMIT_CODES = [10002, 10026, 10027, 10028, 10047, 10054, 10077, 10097];

export function describeRefusal(what: string, { code, err_code, description }: ApiError): MillraceError {
  let kind: ErrorCode = code === 400 ? 'INVALID_OPTION' : 'CONNECTION_FAILED';
  if (LIMIT_CODES.includes(err_code)) kind = 'LIMIT_EXCEEDED';
  if (err_code === NO_STREAM || err_code === NO_CONSUMER) kind = 'TOPIC_NOT_FOUND';
  if (err_code === 10039 || err_code === 10076) return unavailable();
  return new MillraceError(kind, `JetStream refused ${what}: ${description} (${err_code})`);
}

function unavailable(): MillraceError {
  const advice = 'Check that it is enabled for the server and the account, and that a cluster has a leader';
  return new MillraceError('CONNECTION_FAILED', `JetStream is not available. ${advice}`);
}

export function readAnswer({ status, body }: Reply): { error?: ApiError } {
  if (status) throw unavailable();
  try {
    return Object(JSON.parse(body)) as object;
  } catch {
    throw malformed('an answer that is not JSON');
  }
}

export async function call<T>(socket: NatsSocket, operation: string, request?: object): Promise<T> {
  return (await attempt<T>(socket, [], operation, request)) as T;
}

/** Like `call`, but gives undefined for the errors that are `expected`. */
export async function attempt<T>(
  socket: NatsSocket,
  expected: number[],
  operation: string,
  request?: object,
): Promise<T | undefined> {
  const reply = socket.request(`$JS.API.${operation}`, request ? JSON.stringify(request) : '');
  socket.outbox.flush();
  const answer = readAnswer(await reply);
  if (!answer.error) return answer as T;
  if (expected.includes(answer.error.err_code)) return undefined;
  throw describeRefusal(operation, answer.error);
}

export async function findConsumer(
  socket: NatsSocket,
  stream: string,
  name: string,
): Promise<ConsumerInfo | undefined> {
  const info = await attempt<ConsumerInfo>(
    socket,
    [NO_CONSUMER, NO_STREAM],
    `CONSUMER.INFO.${stream}.${name}`,
  );
  return info && checked(info);
}

/** On a consumer that exists this is an update, unless `action` is 'create'. */
export function createConsumer(
  socket: NatsSocket,
  stream: string,
  name: string,
  config: object,
  action?: 'create',
): Promise<ConsumerInfo> {
  const request = { stream_name: stream, config: { name, ...config }, action };
  return call<ConsumerInfo>(socket, `CONSUMER.CREATE.${stream}.${name}`, request).then(checked);
}

/** This outlives the request, so a fault in it would show where nothing could report it. */
function checked(info: Partial<ConsumerInfo>): ConsumerInfo {
  if (typeof info.name !== 'string' || !info.config?.ack_policy)
    throw malformed('a bad description of a consumer');
  return info as ConsumerInfo;
}

export async function deleteConsumer(socket: NatsSocket, stream: string, name: string): Promise<void> {
  await attempt(socket, [NO_CONSUMER, NO_STREAM], `CONSUMER.DELETE.${stream}.${name}`);
}

/** Whether a stream or consumer was deleted and made again. A restart can shift its time of creation a little. */
export function isMadeAnew(before: { created: string }, now: { created: string }): boolean {
  return Math.abs(Date.parse(now.created) - Date.parse(before.created)) > 1000;
}
