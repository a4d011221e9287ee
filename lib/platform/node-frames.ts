// Writes a client's WebSocket frames (RFC 6455, section 5.2). Without a native add-on `ws` masks a byte at a time,
// and it makes a write for each frame, which together cost more than all else that an ack needs.
import { randomFillSync } from 'node:crypto';

const FINAL_TEXT = 0x81;
const FINAL_BINARY = 0x82;
const MASKED = 0x80;
const LENGTH_IN_16_BITS = 126;
const LENGTH_IN_64_BITS = 127;
const MAX_HEADER_BYTES = 14;

const masks = new Int32Array(1024);
let masksLeft = 0;

/** Unpredictable, as the standard demands, so that a payload cannot pose as a request to a proxy on the way. */
function nextMask(): number {
  if (masksLeft === 0) masksLeft = randomFillSync(masks).length;
  return masks[--masksLeft] as number;
}

/** One frame for each payload, back to back: text for a string, binary for bytes. */
export function encodeFrames(payloads: readonly (string | Uint8Array)[]): Buffer {
  const lengths = payloads.map((payload) => Buffer.byteLength(payload));
  const frames = Buffer.allocUnsafe(lengths.reduce((sum, length) => sum + MAX_HEADER_BYTES + length, 0));
  const view = new DataView(frames.buffer, frames.byteOffset, frames.length);
  let at = 0;
  payloads.forEach((payload, index) => {
    const length = lengths[index] as number;
    const mask = nextMask();
    frames[at] = typeof payload === 'string' ? FINAL_TEXT : FINAL_BINARY;
    at = writeLength(view, at + 1, length);
    view.setInt32(at, mask, true);
    at += 4;
    if (typeof payload === 'string') frames.write(payload, at);
    else frames.set(payload, at);
    applyMask(view, at, at + length, mask);
    at += length;
  });
  return frames.subarray(0, at);
}

function writeLength(view: DataView, at: number, length: number): number {
  if (length < LENGTH_IN_16_BITS) {
    view.setUint8(at, MASKED | length);
    return at + 1;
  }
  if (length <= 0xffff) {
    view.setUint8(at, MASKED | LENGTH_IN_16_BITS);
    view.setUint16(at + 1, length);
    return at + 3;
  }
  view.setUint8(at, MASKED | LENGTH_IN_64_BITS);
  view.setBigUint64(at + 1, BigInt(length));
  return at + 9;
}

function applyMask(view: DataView, start: number, end: number, mask: number): void {
  let at = start;
  for (; at + 4 <= end; at += 4) view.setInt32(at, view.getInt32(at, true) ^ mask, true);
  for (let rest = mask; at < end; at++, rest >>= 8) view.setUint8(at, view.getUint8(at) ^ rest);
}
