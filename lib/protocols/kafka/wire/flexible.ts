// Kafka's "flexible" encoding, which only the requests that carry a topic's id need here.
// A length is an unsigned varint, one too high, and each struct and header ends in tagged fields.
import { Buffer } from 'node:buffer';
import { array, int8, type Shape, sized, struct, type Struct, text, type Type } from './types.js';

const UUID_BYTES = 16;
export const NO_TOPIC_ID = '00'.repeat(UUID_BYTES);

const varint: Type<number> = {
  read(reader) {
    for (let value = 0, scale = 1; ; scale *= 128) {
      const byte = int8.read(reader);
      value += (byte & 0x7f) * scale;
      if (byte >= 0) return value;
    }
  },
  write(writer, value) {
    for (; value >= 128; value >>>= 7) int8.write(writer, (value & 0x7f) - 128);
    int8.write(writer, value);
  },
};

export const length: Type<number> = {
  read: (reader) => varint.read(reader) - 1,
  write: (writer, value) => varint.write(writer, value + 1),
};

export const bytes = sized(length);
export const string = text(bytes);

export const uuid: Type<string> = {
  read: (reader) => reader.slice(UUID_BYTES).toString('hex'),
  write: (writer, value) => writer.append(Buffer.from(value, 'hex')),
};

/** `count | [tag | size | bytes]`. They are passed over, and none is written. */
const tags: Type<undefined> = {
  read(reader) {
    for (let left = varint.read(reader); left > 0; left--) {
      varint.read(reader);
      reader.take(varint.read(reader));
    }
    return undefined;
  },
  write: (writer) => varint.write(writer, 0),
};

export function structs<S extends Shape>(shape: S): Type<readonly Struct<S>[]> {
  return array(struct({ ...shape, tags }), length);
}

/** A request's body, with the tagged fields that end the header before it. */
export function request<S extends Shape>(shape: S): Type<Struct<S>> {
  return struct({ headerTags: tags, ...shape, tags });
}

/** Likewise, for an answer. It is read only as far as its shape goes. */
export function answer<S extends Shape>(shape: S): Type<Struct<S>> {
  return struct({ headerTags: tags, ...shape });
}
