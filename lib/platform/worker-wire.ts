// What crosses between the main thread and a worker, in forms that a structured clone keeps.
import type { MessagePort } from 'node:worker_threads';
import type { WorkerMessage } from '../scheduling/worker-message.js';
import { describeError, MillraceError } from '../support/errors.js';
import { isError } from '../support/kinds.js';
import type { ThreadRequest } from './platform.js';

export interface WorkerSetup {
  readonly module: string;
  readonly input: ThreadRequest['input'];
  readonly port: MessagePort;
}

export type MessageFields = Omit<WorkerMessage<unknown>, 'text' | 'json'>;

/** A clone of an error would lose its name and its own fields, such as `code`, so it travels in parts. */
type Thrown = { readonly value: unknown } | { readonly name: string; readonly fields: Field[] };
type Field = readonly [key: string, value: Thrown, enumerable: boolean];

/** The worker's answer to loading the module, or to a call: null for success. */
export type Answer = Thrown | null;

const MAX_CAUSE_DEPTH = 4;
const ERROR_CLASSES = [
  MillraceError,
  TypeError,
  RangeError,
  SyntaxError,
  ReferenceError,
  URIError,
  EvalError,
];

export function packMessage(input: unknown): MessageFields {
  const message = input as MessageFields;
  if (message.data.length === message.data.buffer.byteLength) return message;
  // A clone of a view would copy the whole frame behind it.
  const data = new Uint8Array(message.data);
  return { ...message, data, value: message.value === message.data ? data : message.value };
}

/** Never throws: what cannot be copied travels as its text. */
export function packThrown(thrown: unknown, depth = 0): Thrown {
  try {
    if (!isError(thrown)) return { value: structuredClone(thrown) };
    if (depth > MAX_CAUSE_DEPTH) return { value: describeError(thrown) };
    const visible = Object.keys(thrown);
    const keys = new Set(['name', 'message', 'stack', 'code', ...Object.getOwnPropertyNames(thrown)]);
    const fields = [...keys]
      .filter((key) => key in thrown)
      .map((key): Field => [key, packThrown(Reflect.get(thrown, key), depth + 1), visible.includes(key)]);
    return { name: thrown.constructor.name, fields };
  } catch {
    return { value: describeError(thrown) };
  }
}

export function unpackThrown(thrown: Thrown): unknown {
  if ('value' in thrown) return thrown.value;
  const type = ERROR_CLASSES.find(({ name }) => name === thrown.name) ?? Error;
  const error: unknown = Reflect.construct(Error, [], type);
  for (const [key, value, enumerable] of thrown.fields) {
    const field = { value: unpackThrown(value), enumerable, writable: true, configurable: true };
    Object.defineProperty(error, key, field);
  }
  return error;
}
