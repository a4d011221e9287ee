import type { Deque } from '../../support/deque.js';

/** One order key that is held, and the messages that wait for it. */
export class KeyLine<T extends { line: KeyLine<T> | undefined }> {
  readonly key: string;
  holders = 0;
  /** The batch being gathered that holds it, which later messages of the key may join. */
  batch: object | undefined;
  /** Its holder is retrying or slow. */
  isStalled = false;
  /** Those that wait outside the receiver queue. They come before the others. */
  outside: Deque<T> | undefined;
  inside: Deque<T> | undefined;

  constructor(key: string) {
    this.key = key;
  }

  peek(): T | undefined {
    return this.outside?.peek() ?? this.inside?.peek();
  }

  shift(): T | undefined {
    return this.outside?.shift() ?? this.inside?.shift();
  }

  /** Makes a message a holder. */
  grant(message: T): void {
    message.line = this;
    this.holders++;
  }
}
