// Kafka's types on the wire, big-endian. A struct's fields lie in the order in which they are declared.
// Reading throws a RangeError rather than pass the end, and allocates nothing on the word of a length.
import { Buffer } from 'node:buffer';

export class Reader {
  readonly bytes: Buffer;
  #at = 0;

  constructor(bytes: Buffer) {
    this.bytes = bytes;
  }

  get left(): number {
    return this.bytes.length - this.#at;
  }

  /** Passes over `length` bytes, and gives where they start. */
  take(length: number): number {
    if (length < 0 || length > this.left) throw new RangeError('a field is cut short');
    this.#at += length;
    return this.#at - length;
  }

  /** A view, not a copy. */
  slice(length: number): Buffer {
    return this.bytes.subarray(this.take(length), this.#at);
  }
}

export class Writer {
  bytes = Buffer.allocUnsafe(256);
  length = 0;

  /** Makes room for `length` more bytes, and gives where they start. It may replace `bytes`. */
  claim(length: number): number {
    const at = this.length;
    this.length += length;
    if (this.length > this.bytes.length) {
      const larger = Buffer.allocUnsafe(this.length + this.bytes.length);
      this.bytes.copy(larger, 0, 0, at);
      this.bytes = larger;
    }
    return at;
  }

  append(bytes: Uint8Array): void {
    const at = this.claim(bytes.length);
    this.bytes.set(bytes, at);
  }
}

export interface Type<T> {
  read(reader: Reader): T;
  write(writer: Writer, value: T): void;
}

export type ValueOf<T> = T extends Type<infer V> ? V : never;

export function encode<T>(type: Type<T>, value: T): Buffer {
  const writer = new Writer();
  type.write(writer, value);
  return writer.bytes.subarray(0, writer.length);
}

/** Ignores what follows the value, where a later version adds its fields. */
export function decode<T>(type: Type<T>, bytes: Buffer): T {
  return type.read(new Reader(bytes));
}

function integer(size: number): Type<number> {
  return {
    read: (reader) => reader.bytes.readIntBE(reader.take(size), size),
    write(writer, value) {
      const at = writer.claim(size);
      writer.bytes.writeIntBE(value, at, size);
    },
  };
}

export const int8 = integer(1);
export const int16 = integer(2);
export const int32 = integer(4);

/** Exact up to 2^53. */
export const int64: Type<number> = {
  read: (reader) => int32.read(reader) * 2 ** 32 + (int32.read(reader) >>> 0),
  write(writer, value) {
    int32.write(writer, Math.floor(value / 2 ** 32));
    int32.write(writer, value | 0);
  },
};

export const boolean: Type<boolean> = {
  read: (reader) => int8.read(reader) !== 0,
  write: (writer, value) => int8.write(writer, Number(value)),
};

/** `length | bytes`. Null, whose length is -1, is read as empty. */
export function sized(length: Type<number>): Type<Buffer> {
  return {
    read: (reader) => reader.slice(Math.max(0, length.read(reader))),
    write(writer, value) {
      length.write(writer, value.length);
      writer.append(value);
    },
  };
}

export function text(encoded: Type<Buffer>): Type<string> {
  return {
    read: (reader) => encoded.read(reader).toString(),
    write: (writer, value) => encoded.write(writer, Buffer.from(value)),
  };
}

export const bytes = sized(int32);
export const string = text(sized(int16));

/** `count | items`. Null is read as empty. */
export function array<T>(item: Type<T>, count = int32): Type<readonly T[]> {
  return {
    read(reader) {
      const items: T[] = [];
      for (let left = count.read(reader); left > 0; left--) items.push(item.read(reader));
      return items;
    },
    write(writer, items) {
      count.write(writer, items.length);
      for (const each of items) item.write(writer, each);
    },
  };
}

/** For a request in which null means something other than empty. */
function nullable<T>(type: Type<T>, length: Type<number>): Type<T | null> {
  return {
    read: (reader) => type.read(reader),
    write: (writer, value) => (value === null ? length.write(writer, -1) : type.write(writer, value)),
  };
}

export const nullableString = nullable(string, int16);
export const nullableArray = <T>(item: Type<T>): Type<readonly T[] | null> => nullable(array(item), int32);

export type Shape = Record<string, Type<unknown>>;
export type Struct<S extends Shape> = { readonly [K in keyof S]: ValueOf<S[K]> };

export function struct<S extends Shape>(shape: S): Type<Struct<S>> {
  const fields = Object.entries(shape);
  return {
    read(reader) {
      const value: Record<string, unknown> = {};
      for (const [name, type] of fields) value[name] = type.read(reader);
      return value as Struct<S>;
    },
    write(writer, value) {
      for (const [name, type] of fields) type.write(writer, value[name]);
    },
  };
}

function structs<S extends Shape>(shape: S): Type<readonly Struct<S>[]> {
  return array(struct(shape));
}

/** An item that concerns one partition. */
export interface Placed {
  readonly topic: string;
  readonly partition: number;
}

/**
 * `[topic | [int32 partition | fields]]`, as one flat list. Writing gathers each topic's items, unless it `keepsOrder`:
 * a topic is then named again for each run of them. `name` and `list` are for another encoding.
 */
export function byPartition<S extends Shape>(
  shape: S,
  { keepsOrder = false, name = string, list = structs } = {},
): Type<readonly (Placed & Struct<S>)[]> {
  type Item = Placed & Struct<S>;
  const ofTopic = list({ partition: int32, ...shape }) as Type<unknown> as Type<readonly Item[]>;
  const nested = list({ topic: name, items: ofTopic });
  return {
    read: (reader) =>
      nested.read(reader).flatMap(({ topic, items }) => items.map((each) => Object.assign(each, { topic }))),
    write(writer, all) {
      const groups: { topic: string; items: Item[] }[] = [];
      const open = new Map<string, Item[]>();
      for (const each of all) {
        const { topic } = each;
        let items = open.get(topic);
        if (!items) {
          if (keepsOrder) open.clear();
          open.set(topic, (items = []));
          groups.push({ topic, items });
        }
        items.push(each);
      }
      nested.write(writer, groups);
    },
  };
}
