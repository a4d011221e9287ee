// Joins operations into frames. NATS reads a byte stream, so a frame may end anywhere, and none is larger than
// a slab. Bytes that were sent are never written over.
import { platform } from '#platform';

export const SLAB_BYTES = 128 * 1024;

/** Up to this length a loop is quicker than making a view to copy from. */
const SHORT_BYTES = 128;

export class Outbox {
  readonly #send: (frame: Uint8Array) => void;
  #slab = platform.allocate(0);
  #sent = 0;
  #written = 0;

  constructor(send: (frame: Uint8Array) => void) {
    this.#send = send;
  }

  writeText(text: string): void {
    this.write(platform.encodeText(text));
  }

  write(bytes: Uint8Array, start = 0, end = bytes.length): void {
    for (let from = start; from < end;) {
      if (this.#written === this.#slab.length) {
        this.flush();
        this.#slab = platform.allocate(SLAB_BYTES);
        this.#sent = this.#written = 0;
      }
      const slab = this.#slab;
      let to = this.#written;
      const count = Math.min(end - from, slab.length - to);
      const stop = from + count;
      this.#written += count;
      if (count > SHORT_BYTES) slab.set(bytes.subarray(from, stop), to);
      else while (from < stop) slab[to++] = bytes[from++] as number;
      from = stop;
    }
  }

  flush(): void {
    if (this.#written === this.#sent) return;
    const frame = this.#slab.subarray(this.#sent, this.#written);
    this.#sent = this.#written;
    this.#send(frame);
  }
}
