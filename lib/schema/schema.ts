import { platform } from '#platform';
import { wrapError } from '../support/errors.js';
import { packValue, unpackValue } from '../support/msgpack.js';
import { type Check, invalid, optional, rule } from '../support/options.js';
import { parseJsonPayload } from '../support/payload.js';
import { validate, type Validator, validator } from './validator.js';

/** @internal */
export interface Codec {
  /** Gives bytes that the caller cannot change afterwards. */
  readonly encode: (value: unknown) => Uint8Array;
  /** May give a promise. Missing if the bytes are the value. */
  readonly decode?: (data: Uint8Array) => unknown;
  /** Whether `decode` may refuse what `encode` gave. */
  readonly validates?: boolean;
}

const strictDecoder = new TextDecoder('utf-8', { fatal: true, ignoreBOM: true });

/** How values become payloads and back. `Output` types `message.value`, and `Input` what `send` takes. */
export class Schema<Output = Uint8Array, Input = Output> {
  /** For the compiler alone: it has no value at run time. */
  declare readonly types?: { readonly output: Output; readonly input: Input };
  /** @internal */
  readonly codec: Codec;

  private constructor(codec: Codec) {
    this.codec = codec;
  }

  /** The default. `message.value` is the payload, and `send` takes bytes or a string. */
  static bytes(): Schema<Uint8Array, Uint8Array | string> {
    return new Schema({ encode: encodeBytes });
  }

  /** UTF-8 text. A payload that is not valid UTF-8 is refused. */
  static string(): Schema<string> {
    return new Schema({ encode: encodeString, decode: decodeString });
  }

  /** JSON, with or without a byte-order mark. A validator checks and types the value; a type alone checks nothing. */
  static json<Output = unknown, Input = Output>(check?: Validator<Output, Input>): Schema<Output, Input> {
    return new Schema(validated(encodeJson, parseJsonPayload, check, 'Schema.json()'));
  }

  /** MessagePack. A validator checks and types the value. */
  static msgpack<Output = unknown, Input = Output>(check?: Validator<Output, Input>): Schema<Output, Input> {
    return new Schema(validated(packValue, decodeMsgpack, check, 'Schema.msgpack()'));
  }
}

const isSchema = rule<Schema<unknown>>(
  'a Schema, such as Schema.json() or Schema.json(validator)',
  (value) => value instanceof Schema,
);

/** @internal */
export const schemaCodec: Check<Codec> = (value = Schema.bytes(), name) => isSchema(value, name).codec;

function validated(
  encode: Codec['encode'],
  parse: (data: Uint8Array) => unknown,
  given: unknown,
  call: string,
): Codec {
  const check = optional(validator)(given, `The argument of ${call}`);
  return check
    ? { encode, decode: (data) => validate(check, parse(data)), validates: true }
    : { encode, decode: parse };
}

function encodeBytes(value: unknown): Uint8Array {
  if (typeof value === 'string') return platform.encodeText(value);
  const bytes = value instanceof ArrayBuffer ? new Uint8Array(value) : value;
  if (!ArrayBuffer.isView(bytes)) {
    throw invalid(
      'The value',
      'a string or bytes, unless the producer has a schema such as Schema.json()',
      value,
    );
  }
  const copy = platform.allocate(bytes.byteLength);
  copy.set(new Uint8Array(bytes.buffer, bytes.byteOffset, bytes.byteLength));
  return copy;
}

function encodeString(value: unknown): Uint8Array {
  if (typeof value !== 'string') throw invalid('The value', 'a string', value);
  return platform.encodeText(value);
}

function encodeJson(value: unknown): Uint8Array {
  const text = JSON.stringify(value) as string | undefined;
  if (text === undefined) throw invalid('The value', 'something that JSON can hold', value);
  return platform.encodeText(text);
}

function decodeString(data: Uint8Array): string {
  try {
    return strictDecoder.decode(data);
  } catch (error) {
    throw wrapError('DECODE_FAILED', 'The payload is not UTF-8', error);
  }
}

function decodeMsgpack(data: Uint8Array): unknown {
  try {
    return unpackValue(data);
  } catch (error) {
    throw wrapError('DECODE_FAILED', 'The payload is not MessagePack', error);
  }
}
