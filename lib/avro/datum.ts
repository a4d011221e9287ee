// One value to and from Avro's binary form, with no header. No error quotes a value, which may be private.
import type { Buffer } from 'node:buffer';
import type { Type } from 'avsc';
import { platform } from '#platform';
import { wrapError } from '../support/errors.js';
import { invalidOption } from '../support/options.js';
import { checkCounts } from './counts.js';

export function encoderOf(type: Type): (value: unknown) => Uint8Array {
  return (value) => {
    try {
      return type.toBuffer(value);
    } catch {
      throw invalidOption(`The value does not fit the Avro schema${firstMisfit(type, value)}`);
    }
  };
}

/** Throws if what `writer` describes cannot be read as `reader`. */
export function decoderOf(writer: Type, reader?: Type): (data: Uint8Array) => unknown {
  const resolver = reader?.createResolver(writer, { ignoreNamespaces: true });
  const hasCounts = /"type":"(array|map)"/.test(JSON.stringify(writer.schema()));
  return (data) => {
    try {
      if (hasCounts) checkCounts(writer, data);
      const bytes = platform.view(data.buffer, data.byteOffset, data.length) as Buffer;
      return (reader ?? writer).fromBuffer(bytes, resolver) as unknown;
    } catch (error) {
      throw wrapError('DECODE_FAILED', 'The payload does not fit the Avro schema', error);
    }
  };
}

function firstMisfit(type: Type, value: unknown): string {
  let found: string | undefined;
  type.isValid(value, {
    errorHook(path, _value, expected) {
      found ??= `: ${path.join('.') || 'it'} must be ${expected.toString()}`;
    },
  });
  return found ?? '';
}
