// avsc believes the count of an array or a map, and reads on past the payload's end. Five bytes that claim a billion
// items would exhaust the heap. This walks a payload first, and throws unless it holds what it claims.
import type { Type } from 'avsc';

/** Items that take no bytes, as nulls do, are bounded by this alone. */
const MAX_EMPTY_ITEMS = 1_000_000;
const FIXED_SIZES: Partial<Record<string, number>> = { boolean: 1, float: 4, double: 8 };
const VARINTS = ['int', 'abstract:long', 'enum'];

/** What a record, an array, a map, a union and a fixed have. */
interface Parts {
  readonly fields?: readonly { readonly type: Type }[];
  readonly itemsType?: Type;
  readonly valuesType?: Type;
  readonly types?: readonly Type[];
  readonly size?: number;
}

export function checkCounts(type: Type, bytes: Uint8Array): void {
  new Walk(bytes).over(type);
}

class Walk {
  readonly #bytes: Uint8Array;
  #at = 0;
  #itemsLeft: number;

  constructor(bytes: Uint8Array) {
    this.#bytes = bytes;
    this.#itemsLeft = bytes.length + MAX_EMPTY_ITEMS;
  }

  over(type: Type): void {
    const { typeName, fields, itemsType, valuesType, types, size } = type as Type & Parts;
    if (fields) for (const field of fields) this.over(field.type);
    else if (itemsType) this.#blocks(itemsType, false);
    else if (valuesType) this.#blocks(valuesType, true);
    else if (types) this.#branch(types);
    else if (typeName === 'string' || typeName === 'bytes') this.#pass(this.#long());
    else if (VARINTS.includes(typeName)) this.#long();
    else this.#pass(size ?? FIXED_SIZES[typeName] ?? 0);
  }

  /** Each block has a count, and if that is negative its size in bytes too. A count of 0 ends them. */
  #blocks(items: Type, hasKeys: boolean): void {
    for (let count = this.#long(); count !== 0; count = this.#long()) {
      const size = count < 0 ? this.#long() : undefined;
      const start = this.#at;
      this.#itemsLeft -= Math.abs(count);
      if (!(this.#itemsLeft >= 0)) throw new RangeError('it claims more items than it holds');
      for (let left = Math.abs(count); left > 0; left--) {
        if (hasKeys) this.#pass(this.#long());
        this.over(items);
      }
      if (size !== undefined && size !== this.#at - start) throw new RangeError('a block has the wrong size');
    }
  }

  #branch(branches: readonly Type[]): void {
    const branch = branches[this.#long()];
    if (!branch) throw new RangeError('a union has no such branch');
    this.over(branch);
  }

  /** A varint whose lowest bit is the sign. */
  #long(): number {
    let value = 0;
    for (let weight = 1, byte = 128; byte >= 128; weight *= 128) {
      this.#pass(1);
      byte = this.#bytes[this.#at - 1] as number;
      value += (byte & 127) * weight;
    }
    return value % 2 === 0 ? value / 2 : -(value + 1) / 2;
  }

  #pass(length: number): void {
    if (!(length >= 0 && length <= this.#bytes.length - this.#at)) throw new RangeError('it is cut short');
    this.#at += length;
  }
}
