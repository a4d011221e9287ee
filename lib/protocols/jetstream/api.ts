// JetStream's request API. Durations in it are whole nanoseconds.
import type { Link } from '../../seam/link.js';
import { type ErrorCode, MillraceError } from '../../support/errors.js';
import { Channel, type Reply } from './nats/channel.js';
import type { NatsConnection } from './nats/connection.js';
import { isDenial } from './nats/errors.js';
import { malformed } from './nats/parser.js';
import type { Settings } from './settings.js';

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
    readonly subject_transform?: { readonly src?: string; readonly dest: string };
    readonly no_ack?: boolean;
    readonly consumer_limits?: { readonly inactive_threshold?: number; readonly max_ack_pending?: number };
  };
  readonly state: { readonly last_seq: number; readonly messages: number; readonly bytes: number };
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
  readonly opt_start_seq?: number;
  readonly max_ack_pending?: number;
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
  readonly delivered: { readonly stream_seq: number; readonly consumer_seq: number };
  readonly ack_floor: { readonly stream_seq: number };
  readonly paused?: boolean;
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
  const advice =
    'Check that it is enabled for the server and the account, that a cluster has a leader, and any domain or ' +
    'apiPrefix in jetstream()';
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

export function unsupported(message: string): MillraceError {
  return new MillraceError('UNSUPPORTED', message);
}

/** The API as one link reaches it. */
export class Api {
  readonly link: Link;
  readonly channel: Channel;
  readonly connection: NatsConnection;
  readonly #prefix: string;

  static async open(link: Link, settings: Settings, name?: string): Promise<Api> {
    return new Api(await Channel.open(link, settings, name), settings.apiPrefix);
  }

  private constructor(channel: Channel, prefix: string) {
    this.link = channel.link;
    this.channel = channel;
    this.connection = channel.connection;
    this.#prefix = prefix;
  }

  subjectOf(operation: string): string {
    return `${this.#prefix}.${operation}`;
  }

  send(operation: string, body: string): Promise<Reply> {
    const reply = this.channel.request(this.subjectOf(operation), body);
    this.connection.flush();
    return reply;
  }

  async call<T>(operation: string, request?: object): Promise<T> {
    return (await this.attempt<T>([], operation, request)) as T;
  }

  /** Like `call`, but gives undefined for the errors that are `expected`. */
  async attempt<T>(expected: number[], operation: string, request?: object): Promise<T | undefined> {
    const answer = readAnswer(await this.send(operation, request ? JSON.stringify(request) : ''));
    if (!answer.error) return answer as T;
    if (expected.includes(answer.error.err_code)) return undefined;
    throw describeRefusal(operation, answer.error);
  }

  streamInfo(stream: string): Promise<StreamInfo> {
    return this.call(`STREAM.INFO.${stream}`);
  }

  async findConsumer(stream: string, name: string): Promise<ConsumerInfo | undefined> {
    const info = await this.attempt<ConsumerInfo>(
      [NO_CONSUMER, NO_STREAM],
      `CONSUMER.INFO.${stream}.${name}`,
    );
    return info && checked(info);
  }

  /** On a consumer that exists this is an update, unless `action` is 'create'. */
  async createConsumer(
    stream: string,
    name: string,
    config: Partial<ConsumerConfig> & Record<string, unknown>,
    action?: 'create',
  ): Promise<ConsumerInfo> {
    const operation = `CONSUMER.CREATE.${stream}.${name}`;
    const request = { stream_name: stream, config: { name, ...config }, action };
    try {
      return checked(await this.call(operation, request));
    } catch (error) {
      if (!isDenial(error) || !config.filter_subject) throw error;
      // Other clients add the filter to the subject, so a user may be allowed only that form.
      return checked(await this.call(`${operation}.${config.filter_subject}`, request));
    }
  }

  async deleteConsumer(stream: string, name: string): Promise<void> {
    await this.attempt([NO_CONSUMER, NO_STREAM], `CONSUMER.DELETE.${stream}.${name}`);
  }
}

/** This outlives the request, so a fault in it would show where nothing could report it. */
function checked(info: Partial<ConsumerInfo>): ConsumerInfo {
  if (typeof info.name !== 'string' || !info.config?.ack_policy)
    throw malformed('a bad description of a consumer');
  return info as ConsumerInfo;
}
