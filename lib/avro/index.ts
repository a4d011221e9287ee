// The entry point `millrace/avro`, and the only one that loads `avsc`.
import { type Codec, type Decode, Schema } from '../schema/schema.js';
import type { SchemaDefinition } from '../seam/schemas.js';
import { MillraceError, wrapError } from '../support/errors.js';
import { invalidOption, show } from '../support/options.js';
import { decoderOf, encoderOf } from './datum.js';
import { definitionText, requireAvsc, readerType, writerType } from './types.js';

/** An Avro schema: the parsed object, its JSON text, or the bytes of an `.avsc` file. */
export type AvroSource = string | Uint8Array | object;

/**
 * Avro, with the package `avsc`, which you install. On `pulsar://` the definition is registered, and each message is
 * read with its writer's version and resolved to this one. On other brokers both sides need the same definition.
 */
export function avro<T = unknown>(definition: AvroSource): Schema<T>;
/** Reads each message with the schema that its writer registered. For consumers on `pulsar://`. */
export function avro<T = unknown>(): Schema<T, never>;
export function avro(...given: [AvroSource?]): Schema<unknown> {
  requireAvsc();
  // A definition that is undefined by mistake must not pass for none.
  return Schema.of(given.length === 0 ? asWritten() : asDefined(given[0]));
}

function asDefined(given: unknown): Codec {
  const definition = definitionText(given);
  const type = readerType(definition);
  return {
    definition: { type: 'Avro', definition },
    encode: encoderOf(type),
    decode: decoderOf(type),
    resolve: (writer) =>
      orRefusing(() => {
        if (writer.type !== 'Avro') throw new TypeError(`its type is ${show(writer.type)}`);
        const written = writerType(writer.definition);
        return decoderOf(written, readerType(definition, written.name));
      }),
  };
}

function asWritten(): Codec {
  return {
    definition: 'any',
    encode() {
      throw invalidOption('avro() needs a definition to send with');
    },
    decode() {
      throw new MillraceError(
        'DECODE_FAILED',
        'The broker has no schema for this message. Give avro() a definition',
      );
    },
    resolve: (writer) => orRefusing(() => decoderFor(writer)),
  };
}

function decoderFor({ type, definition }: SchemaDefinition): Decode {
  if (type === 'Avro') return decoderOf(writerType(definition));
  if (type === 'Json') return Schema.json().codec.decode as Decode;
  if (type === 'String') return Schema.string().codec.decode as Decode;
  throw new TypeError(`its type is ${show(type)}`);
}

/** A writer's schema that cannot be used costs that writer's messages alone. */
function orRefusing(makeDecoder: () => Decode): Decode {
  try {
    return makeDecoder();
  } catch (error) {
    return () => {
      throw wrapError(
        'DECODE_FAILED',
        'The message was written with a schema that cannot be read here',
        error,
      );
    };
  }
}
