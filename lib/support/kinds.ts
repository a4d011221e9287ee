// Tests for built-in types. `instanceof` fails on a value from another realm, such as an iframe's, or one that Node
// itself made for a test in Jest.

type Test<T> = (value: unknown) => value is T;

function is<T>(tag: string): Test<T> {
  const expected = `[object ${tag}]`;
  return (value): value is T =>
    typeof value === 'object' && Object.prototype.toString.call(value) === expected;
}

export const isArrayBuffer = is<ArrayBuffer>('ArrayBuffer');
export const isBytes = is<Uint8Array>('Uint8Array');
export const isDate = is<Date>('Date');
export const isPlainObject = is<Record<string, unknown>>('Object');
export const isRegExp = is<RegExp>('RegExp');
export const isUrl = is<URL>('URL');

const hasErrorTag = is<Error>('Error');

export function isError(value: unknown): value is Error {
  // eslint-disable-next-line no-restricted-syntax -- A DOMException, or an error class without `super()`, lacks the tag.
  return value instanceof Error || hasErrorTag(value);
}
