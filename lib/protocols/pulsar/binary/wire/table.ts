// Describes a protobuf message as a table of fields, from which its codec and its type follow.
// Unknown fields are skipped. A required field is written even at 0, and its absence is refused when read.
import type { Buffer } from 'node:buffer';
import { DELIMITED, Reader, tag, VARINT, Writer } from './protobuf.js';

export interface Codec<T> {
  readonly wireType: number;
  read(reader: Reader): T;
  write(writer: Writer, value: T): unknown;
}

type Presence = 'required' | 'optional' | 'repeated';

export interface Field<T = unknown, P extends Presence = Presence> {
  readonly tag: number;
  readonly codec: Codec<T>;
  readonly presence: P;
}

export type Table = Record<string, Field>;
type ValueIn<F> = F extends Field<infer T, infer P> ? (P extends 'repeated' ? readonly T[] : T) : never;
type RequiredIn<S> = { [K in keyof S]: S[K] extends { presence: 'required' } ? K : never }[keyof S];
export type Shape<S> = { readonly [K in RequiredIn<S>]: ValueIn<S[K]> } & {
  readonly [K in Exclude<keyof S, RequiredIn<S>>]?: ValueIn<S[K]>;
};

export interface MessageCodec<T> extends Codec<T> {
  /** The tag of each field, for code that reads or writes by hand. */
  readonly tags: Readonly<Record<keyof T, number>>;
  /** These two leave out the length that a nested message has. */
  readFields(reader: Reader): T;
  writeFields(writer: Writer, value: T): void;
  decode(bytes: Buffer, start?: number, end?: number): T;
  encode(value: T): Buffer;
}

export type ValueOf<C> = C extends Codec<infer T> ? T : never;

export const int: Codec<number> = {
  wireType: VARINT,
  read: (reader) => reader.int(),
  write: (writer, value) => writer.int(value),
};
export const long: Codec<bigint> = {
  wireType: VARINT,
  read: (reader) => reader.long(),
  write: (writer, value) => writer.long(value),
};
export const bool: Codec<boolean> = {
  wireType: VARINT,
  read: (reader) => reader.int() !== 0,
  write: (writer, value) => writer.int(Number(value)),
};
export const string: Codec<string> = {
  wireType: DELIMITED,
  read: (reader) => reader.string(),
  write: (writer, value) => writer.string(value),
};
export const bytes: Codec<Uint8Array> = {
  wireType: DELIMITED,
  read: (reader) => reader.view(),
  write: (writer, value) => writer.delimited(value),
};

/** The names are numbered from 0. A number that a later version of Pulsar added reads as `'Unknown'`. */
export function enumOf<const T extends string>(...names: T[]): Codec<T | 'Unknown'> {
  return {
    wireType: VARINT,
    read: (reader) => names[reader.int()] ?? 'Unknown',
    write: (writer, value) => writer.int(names.indexOf(value as T)),
  };
}

const fieldThatIs =
  <P extends Presence>(presence: P) =>
  <T>(number: number, codec: Codec<T>): Field<T, P> => ({
    tag: tag(number, codec.wireType),
    codec,
    presence,
  });

export const required = fieldThatIs('required');
export const optional = fieldThatIs('optional');
export const repeated = fieldThatIs('repeated');

export function message<S extends Table>(table: S): MessageCodec<Shape<S>> {
  const fields = Object.entries(table).map(([name, field]) => ({ name, ...field }));
  const byTag = new Map(fields.map((field) => [field.tag, field]));
  const needed = fields.filter(({ presence }) => presence === 'required');

  function readFields(reader: Reader): Shape<S> {
    const value: Record<string, unknown> = {};
    while (reader.hasMore) {
      const fieldTag = reader.int();
      const field = byTag.get(fieldTag);
      if (!field) reader.skip(fieldTag);
      else if (field.presence !== 'repeated') value[field.name] = field.codec.read(reader);
      else ((value[field.name] ??= []) as unknown[]).push(field.codec.read(reader));
    }
    for (const { name } of needed) if (value[name] === undefined) throw new RangeError(`${name} is missing`);
    return value as Shape<S>;
  }

  function writeFields(writer: Writer, value: Shape<S>): void {
    for (const field of fields) {
      const given = (value as Record<string, unknown>)[field.name];
      if (given === undefined) continue;
      if (field.presence !== 'repeated') field.codec.write(writer.int(field.tag), given);
      else for (const item of given as unknown[]) field.codec.write(writer.int(field.tag), item);
    }
  }

  return {
    wireType: DELIMITED,
    tags: Object.fromEntries(fields.map((field) => [field.name, field.tag])) as Record<
      keyof Shape<S>,
      number
    >,
    readFields,
    writeFields,
    read(reader) {
      const outerEnd = reader.enter(reader.int());
      const value = readFields(reader);
      reader.leave(outerEnd);
      return value;
    },
    write(writer, value) {
      const start = writer.beginDelimited();
      writeFields(writer, value);
      writer.endDelimited(start);
    },
    decode: (source, start, end) => readFields(new Reader(source, start, end)),
    encode(value) {
      const writer = new Writer();
      writeFields(writer, value);
      return writer.finish();
    },
  };
}
