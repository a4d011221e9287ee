export type Fields = Partial<Record<string, unknown>>;

/** Reads untrusted JSON: whatever is not an object has no fields. */
export function fieldsOf(value: unknown): Fields {
  return typeof value === 'object' && value !== null ? value : {};
}

/** Never throws, since a parser's error would quote the text, which may be private. */
export function parseFields(text: string): Fields {
  try {
    return fieldsOf(JSON.parse(text));
  } catch {
    return {};
  }
}
