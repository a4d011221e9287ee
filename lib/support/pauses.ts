import { type Deferred, deferred, within } from './promises.js';

/** Waits between tries, which all end at once when their owner closes. */
export class Pauses {
  readonly #underWay = new Set<Deferred<void>>();
  #isOver = false;

  get isOver(): boolean {
    return this.#isOver;
  }

  async wait(delayMs: number): Promise<void> {
    if (this.#isOver) return;
    const pause = deferred();
    this.#underWay.add(pause);
    await within(delayMs, pause.promise, () => undefined);
    this.#underWay.delete(pause);
  }

  end(): void {
    this.#isOver = true;
    for (const pause of this.#underWay) pause.resolve();
  }
}
