import { type Timer, unrefIf } from './promises.js';

/** Runs a task from time to time, never twice at once. */
export class Poller {
  readonly #intervalMs: number;
  readonly #task: () => Promise<void>;
  readonly #failed: (error: unknown) => void;
  readonly #isBackground: boolean;
  #timer: Timer | undefined;
  #isStopped = false;

  constructor(
    intervalMs: number,
    task: () => Promise<void>,
    failed: (error: unknown) => void,
    isBackground = false,
  ) {
    this.#intervalMs = intervalMs;
    this.#task = task;
    this.#failed = failed;
    this.#isBackground = isBackground;
  }

  start(delayMs = this.#intervalMs): void {
    if (this.#isStopped) return;
    this.#timer = unrefIf(
      this.#isBackground,
      setTimeout(() => void this.#run(), delayMs),
    );
  }

  /** For good. A run under way may then fail unreported, since what it used is being closed. */
  stop(): void {
    this.#isStopped = true;
    clearTimeout(this.#timer);
  }

  async #run(): Promise<void> {
    try {
      await this.#task();
    } catch (error) {
      if (!this.#isStopped) this.#failed(error);
    }
    this.start();
  }
}
