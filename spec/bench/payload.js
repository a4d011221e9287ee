// A payload starts with its index and ends with a mark. A timed one has the time of its sending after the index.
const END_MARK = 0x2e;
const SENT_AT = 4;

/** Microseconds on a clock that all processes of a machine share. */
export const now = () => Number(process.hrtime.bigint()) / 1000;

export function payload(index, size) {
  const bytes = Buffer.allocUnsafe(size).fill(END_MARK);
  bytes.writeUInt32LE(index);
  return bytes;
}

export function timedPayload(index, size) {
  const bytes = payload(index, size);
  bytes.writeDoubleLE(now(), SENT_AT);
  return bytes;
}

export const indexOf = (bytes) => bytes[0] | (bytes[1] << 8) | (bytes[2] << 16) | (bytes[3] << 24);

export const isWhole = (bytes, size) => bytes.length === size && bytes[size - 1] === END_MARK;

export const sentAt = (bytes) => new DataView(bytes.buffer, bytes.byteOffset).getFloat64(SENT_AT, true);
