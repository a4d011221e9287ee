// Programs match on the end of an error's text, so a failed operation ends in the add-on's name for the result.
// What Millrace has to say about it is the error's `cause`.
import { Refusal } from '../protocols/pulsar/binary/errors.js';
import type { ServerError } from '../protocols/pulsar/binary/wire/commands.js';
import { type ErrorCode, MillraceError } from '../support/errors.js';
import { holdProcess, releaseProcess } from './process-hold.js';

/** The broker's other names are the add-on's too. */
const BY_SERVER_ERROR: Partial<Record<ServerError, string>> = {
  // The add-on takes any refusal of its greeting for a failure to connect.
  AuthenticationError: 'ConnectError',
  MetadataError: 'BrokerMetadataError',
  PersistenceError: 'BrokerPersistenceError',
  ServiceNotReady: 'ServiceUnitNotReady',
  TooManyRequests: 'TooManyLookupRequestException',
  TopicTerminatedError: 'TopicTerminated',
  ConsumerAssignError: 'ResultConsumerAssignError',
  NotAllowedError: 'ResultNotAllowedError',
  ProducerFenced: 'ResultProducerFenced',
};

const BY_CODE: Record<ErrorCode, string> = {
  INVALID_OPTION: 'InvalidConfiguration',
  INVALID_STATE: 'InvalidConfiguration',
  UNSUPPORTED: 'OperationNotSupported',
  CONNECTION_FAILED: 'ConnectError',
  AUTH_FAILED: 'AuthenticationError',
  TOPIC_NOT_FOUND: 'TopicNotFound',
  SUBSCRIPTION_BUSY: 'ConsumerBusy',
  SCHEMA_REFUSED: 'IncompatibleSchema',
  PROTOCOL_ERROR: 'ConnectError',
  LIMIT_EXCEEDED: 'InvalidConfiguration',
  DECODE_FAILED: 'InvalidMessage',
  TIMEOUT: 'TimeOut',
  CLOSED: 'AlreadyClosed',
};

/** A fault whose result this layer decides. */
export class Fault extends Error {
  readonly result: string;

  constructor(result: string, explanation: string, cause?: unknown) {
    super(explanation, cause === undefined ? undefined : { cause });
    this.result = result;
  }
}

export const alreadyClosed = (what: string): Fault => new Fault('AlreadyClosed', `The ${what} is closed`);

/** The error, its cause, and so on. */
export function causesOf(error: unknown): Error[] {
  const causes = new Set<Error>();
  // Under Jest, Node's own errors are not instances of Error.
  for (let at = error as Error | undefined; at && !causes.has(at); at = at.cause as Error | undefined)
    causes.add(at);
  return [...causes];
}

function resultOf(error: unknown, byCode: typeof BY_CODE): string {
  if (error instanceof Fault) return error.result;
  const refusal = causesOf(error).find((cause) => cause instanceof Refusal);
  if (refusal) return BY_SERVER_ERROR[refusal.serverError] ?? refusal.serverError;
  return error instanceof MillraceError ? byCode[error.code] : 'UnknownError';
}

/** `action` completes "Failed to". */
export function failure(action: string, cause: unknown, byCode = BY_CODE): Error {
  return new Error(`Failed to ${action}: ${resultOf(cause, byCode)}`, { cause });
}

export function sendFailure(cause: unknown): Error {
  return failure('send message', cause, { ...BY_CODE, LIMIT_EXCEEDED: 'MessageTooBig' });
}

/** Starts the work at once, keeps the process alive until it ends, and words its failure. */
export async function operation<T>(action: string, work: () => Promise<T>): Promise<T> {
  holdProcess();
  try {
    return await work();
  } catch (error) {
    throw failure(action, error);
  } finally {
    releaseProcess();
  }
}

/** An operation without a result, which in pulsar-client is `null`. */
export function command(action: string, work: () => Promise<unknown>): Promise<null> {
  return operation(action, work).then(() => null);
}
