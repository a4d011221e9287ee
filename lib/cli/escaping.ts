// Keeps others' bytes from driving a terminal.
import { isUtf8 } from 'node:buffer';

/** Controls, line separators, and the marks that reorder the text around them. */
const UNSAFE = /[\p{Control}\u2028-\u202e\u2066-\u2069]/gu;
const SHORT_FORMS: Readonly<Record<string, string>> = { '\n': '\\n', '\r': '\\r', '\t': '\\t' };

/** Writes each as JSON would, so that JSON stays JSON. */
export function escapeControls(text: string): string {
  return text.replace(UNSAFE, (unsafe) => SHORT_FORMS[unsafe] ?? `\\u${hex(unsafe.charCodeAt(0), 4)}`);
}

/** Text with its controls escaped, and `\xNN` for each byte that is not part of a UTF-8 character. */
export function escapePayload(bytes: Buffer): string {
  if (isUtf8(bytes)) return escapeControls(bytes.toString());
  const parts = [];
  let textStart = 0;
  for (let at = 0; at < bytes.length;) {
    const lead = bytes[at] as number;
    const length = lead < 0xc0 ? 1 : lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
    if (lead < 0x80 || isUtf8(bytes.subarray(at, at + length))) {
      at += length;
    } else {
      parts.push(`${escapeControls(bytes.toString('utf8', textStart, at))}\\x${hex(lead, 2)}`);
      textStart = ++at;
    }
  }
  return parts.join('') + escapeControls(bytes.toString('utf8', textStart));
}

function hex(value: number, digits: number): string {
  return value.toString(16).padStart(digits, '0');
}
