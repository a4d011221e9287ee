// Builds avsc's types from definitions.
// - A long is a number up to 2^53, and a bigint beyond, where avsc alone would refuse the message.
// - A record is a plain object.
import { Buffer } from 'node:buffer';
import avsc from 'avsc';
import { platform } from '#platform';
import { MillraceError, wrapError } from '../support/errors.js';
import { isBytes } from '../support/kinds.js';
import { invalid } from '../support/options.js';

const NUMERIC_TYPES: readonly unknown[] = ['int', 'long', 'float', 'double'];
const NOT_A_DEFINITION = "The argument of avro() must be an Avro schema or its JSON text, not a file's name";

/** The build loads the package when a member is first read, so this is where its absence shows. */
export function requireAvsc(): typeof avsc.Type {
  try {
    return avsc.Type;
  } catch (cause) {
    throw new MillraceError('UNSUPPORTED', 'millrace/avro needs the package avsc. Run: npm install avsc', {
      cause,
    });
  }
}

/** The JSON that is registered, which is the same however the definition was laid out. */
export function definitionText(given: unknown): string {
  const source = isBytes(given) ? platform.decodeText(given) : given;
  if (!source) throw invalid('The argument of avro()', 'an Avro schema', given);
  try {
    const isJson = typeof source === 'string' && /^\s*["[{]/.test(source);
    // Trimming also takes off a byte-order mark.
    const text = JSON.stringify(isJson ? JSON.parse(source.trim()) : source);
    readerType(text);
    return text;
  } catch (error) {
    throw wrapError('INVALID_OPTION', NOT_A_DEFINITION, error);
  }
}

/** Like Java, and so the broker, it takes an outermost record for the writer's whatever their names. */
export function readerType(definition: string, writerName?: string): avsc.Type {
  const schema = JSON.parse(definition) as avsc.Schema & { aliases?: string[] };
  if (writerName !== undefined && typeof schema === 'object') schema.aliases = [writerName];
  return typeOf(schema);
}

/** A writer's defaults play no part in reading, and Python registers some that avsc refuses. */
export function writerType(definition: string): avsc.Type {
  const withoutDefaults = (key: string, value: unknown): unknown => (key === 'default' ? undefined : value);
  return typeOf(JSON.parse(definition, withoutDefaults) as avsc.Schema);
}

function typeOf(schema: avsc.Schema): avsc.Type {
  const { Type, types } = avsc;
  const registry: Record<string, avsc.Type & { recordConstructor?: { prototype: unknown } }> = {};
  const long = exactLong();
  const type = Type.forSchema(schema, {
    registry,
    typeHook(part, options) {
      if (nameOf(part) === 'long') return long;
      // avsc wraps a union whose branches a value cannot tell apart, but does not know this long for a number.
      const isAmbiguous =
        Array.isArray(part) && part.filter((branch) => NUMERIC_TYPES.includes(nameOf(branch))).length > 1;
      return isAmbiguous ? new types.WrappedUnionType(part, options) : undefined;
    },
  });
  for (const { recordConstructor } of Object.values(registry)) {
    if (recordConstructor) recordConstructor.prototype = Object.prototype;
  }
  return type;
}

function nameOf(schema: unknown): unknown {
  return typeof schema === 'string' ? schema : (schema as { type?: unknown } | null)?.type;
}

function exactLong(): avsc.Type {
  type Long = number | bigint;
  return avsc.types.LongType.__with({
    fromBuffer(bytes: Buffer): Long {
      const nearest = bytes.readInt32LE(4) * 2 ** 32 + bytes.readUInt32LE(0);
      return Number.isSafeInteger(nearest) ? nearest : bytes.readBigInt64LE();
    },
    toBuffer(value: Long): Buffer {
      const bytes = Buffer.allocUnsafe(8);
      bytes.writeBigInt64LE(BigInt(value));
      return bytes;
    },
    isValid: (value: unknown) =>
      typeof value === 'bigint' ? BigInt.asIntN(64, value) === value : Number.isSafeInteger(value),
    fromJSON: (value: Long) => value,
    toJSON: (value: Long) => value,
    compare: (a: Long, b: Long) => Math.sign(Number(BigInt(a) - BigInt(b))),
  });
}
