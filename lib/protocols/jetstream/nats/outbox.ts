// Joins operations into frames. NATS reads a byte stream, so a frame may end anywhere, and none is larger than
// a slab. Bytes that were sent are never written over.
import { platform } from '#platform';

export const SLAB_BYTES = 128 * 1024;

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
      const stop = Math.min(end, from + this.#slab.length - this.#written);
      platform.copyBytes(bytes, from, stop, this.#slab, this.#written);
      this.#written += stop - from;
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
