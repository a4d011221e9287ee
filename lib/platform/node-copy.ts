// Copies bytes. For a short part of an array, such as an ack subject, `set` costs more in making a view than in copying.

const MIN_WORDWISE_BYTES = 16;
const MAX_WORDWISE_BYTES = 256;
/** So that the cache below never keeps much alive. */
const MAX_VIEWED_BYTES = 1024 * 1024;

/** A run of copies mostly has one source and one target, so each side remembers its last view. */
class LastView {
  #bytes: Uint8Array | undefined;
  #view: DataView = new DataView(new ArrayBuffer(0));

  of(bytes: Uint8Array): DataView {
    if (bytes === this.#bytes) return this.#view;
    const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    if (bytes.length <= MAX_VIEWED_BYTES) [this.#bytes, this.#view] = [bytes, view];
    return view;
  }
}

const sources = new LastView();
const targets = new LastView();

export function copyBytes(
  source: Uint8Array,
  start: number,
  end: number,
  target: Uint8Array,
  at: number,
): void {
  const length = end - start;
  if (length < MIN_WORDWISE_BYTES) {
    for (let done = 0; done < length; done++) target[at + done] = source[start + done] as number;
  } else if (length === source.length) {
    target.set(source, at);
  } else if (length <= MAX_WORDWISE_BYTES) {
    const from = sources.of(source);
    const to = targets.of(target);
    for (let done = 0; done < length - 4; done += 4)
      to.setInt32(at + done, from.getInt32(start + done, true), true);
    // The last word may overlap the one before.
    to.setInt32(at + length - 4, from.getInt32(end - 4, true), true);
  } else {
    target.set(source.subarray(start, end), at);
  }
}
