// Sends lines, and keeps count of what became of them.
// - The caller waits for `room()` whenever `isFull`, which bounds memory whatever the file's size.
// - A large line fills the window, so that one which the broker finds too large has nothing stored after it.
import type { Producer } from '../index.js';
import { type Deferred, deferred } from '../support/promises.js';
import { explain } from './advice.js';
import { type Line, lineError } from './line-splitter.js';
import { grouped, messages } from './status.js';

const MAX_MESSAGES = 4000;
const MAX_BYTES = 4 * 1024 * 1024;
const LARGE_LINE_BYTES = 256 * 1024;

export class SendWindow {
  stored = 0;
  /** Why the earliest line that failed did. */
  failure: Error | undefined;
  readonly #producer: Producer;
  readonly #fatal: AbortSignal;
  readonly #onFailure: () => void;
  #pending = 0;
  #pendingBytes = 0;
  #failedLine = Infinity;
  #lastStoredLine = 0;
  #inDoubt = 0;
  #changed: Deferred<void> | undefined;

  /** `fatal` aborts with the fault that closes the producer, which is no answer to the lines in flight. */
  constructor(producer: Producer, fatal: AbortSignal, onFailure: () => void) {
    this.#fatal = fatal;
    this.#producer = producer;
    this.#onFailure = onFailure;
  }

  get isFull(): boolean {
    return this.#pending >= MAX_MESSAGES || this.#pendingBytes >= MAX_BYTES;
  }

  send({ number, data }: Line, key: string | undefined): void {
    const weight = data.length >= LARGE_LINE_BYTES ? MAX_BYTES : data.length;
    this.#pending++;
    this.#pendingBytes += weight;
    this.#producer.send(data, { key }).then(
      () => {
        this.stored++;
        this.#lastStoredLine = Math.max(this.#lastStoredLine, number);
        this.#answered(weight);
      },
      (error: unknown) => {
        this.#failed(number, error);
        this.#answered(weight);
      },
    );
  }

  async room(): Promise<void> {
    while (this.isFull) await (this.#changed ??= deferred()).promise;
  }

  /** Resolves once every line sent has its outcome counted. */
  async drained(): Promise<void> {
    while (this.#pending > 0) await (this.#changed ??= deferred()).promise;
  }

  /** What the broker has, for whoever must take up the rest. */
  account(): string {
    let text = `Published ${messages(this.stored)}`;
    if (this.#lastStoredLine > this.#failedLine)
      text += `, some from later lines, up to line ${this.#lastStoredLine}`;
    else if (this.stored > 0) text += `, through line ${this.#lastStoredLine}`;
    return this.#inDoubt > 0 ? `${text}; ${grouped(this.#inDoubt)} more may or may not be stored` : text;
  }

  #failed(number: number, error: unknown): void {
    const { code } = error as { code?: string };
    if (code === 'TIMEOUT' || code === 'CLOSED' || error === this.#fatal.reason) this.#inDoubt++;
    if (number > this.#failedLine) return;
    this.#failedLine = number;
    this.failure = lineError(number, explain(error));
    this.#onFailure();
  }

  #answered(weight: number): void {
    this.#pending--;
    this.#pendingBytes -= weight;
    this.#changed?.resolve();
    this.#changed = undefined;
  }
}
