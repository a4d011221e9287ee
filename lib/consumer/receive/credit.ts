/** The credit that the broker holds, in one unit: messages or bytes. */
export class Credit {
  readonly #limit: number;
  /** What idle sockets may be sitting on, and so cannot be counted on to bring messages. */
  readonly #stranded: number;
  /** Below zero when the last message overdrew it. */
  #outstanding = 0;

  constructor(limit: number, shares: number) {
    this.#limit = limit;
    this.#stranded = (limit * (shares - 1)) / shares;
  }

  spend(amount: number): void {
    this.#outstanding -= amount;
  }

  /** Credit belongs to one link. */
  forfeit(): void {
    this.#outstanding = 0;
  }

  /**
   * A grant is due once the free room matches the work still in the pipe. That is half the window as a rule,
   * and any room at all when the rest is taken by messages that wait for a key or a retry.
   */
  isDue(used: number, ready: number): boolean {
    const free = this.#limit - used - this.#outstanding;
    return free >= ready && free > 0 && free >= ready + this.#outstanding - this.#stranded;
  }

  /** Returns the amount to grant. */
  topUp(used: number): number {
    const free = Math.max(0, this.#limit - used - this.#outstanding);
    this.#outstanding += free;
    return free;
  }
}
