interface Balance {
  /** Below zero when the last message or batch overdrew it. */
  outstanding: number;
  /** The most that it is topped up to. What it holds beyond that, from a time with fewer sources, is not counted. */
  cap: number;
  /** Its holder knows what the broker has ready, and gives back what it cannot use. */
  isReturnable: boolean;
}

/**
 * The credit that the broker holds for a consumer's sources, in one unit: messages or bytes.
 * An idle source sits on its credit. So each is sure of a floor, half an even share, and the rest of the window is
 * lent to those that show a use for it.
 */
export class Credit<Holder> {
  /** Those that have used half of what they may hold, the longest waiting first. */
  readonly low = new Set<Holder>();
  readonly #balances = new Map<Holder, Balance>();
  readonly #window: number;
  #limit = 0;
  #floor = 0;
  /** What is left of the window when every source has its floor. */
  #spare = 0;
  #promised = 0;
  /** The part of that which is over the floors. */
  #lent = 0;
  /** The part of that which is soon either spent or given back. */
  #expected = 0;

  constructor(window: number) {
    this.#window = window;
    this.divideAmong(1);
  }

  /** Each source needs one unit at least, so more sources than that widen the window. */
  divideAmong(sources: number): void {
    for (const balance of this.#balances.values()) this.#tally(balance, -1);
    this.#limit = Math.max(this.#window, sources);
    this.#floor = sources > 1 ? Math.max(1, Math.floor(this.#limit / sources / 2)) : this.#limit;
    this.#spare = this.#limit - this.#floor * Math.max(1, sources);
    for (const [holder, balance] of this.#balances) {
      balance.cap = this.#floor;
      this.#tally(balance, 1);
      this.spend(holder, 0);
    }
  }

  /** Credit belongs to one link, and starts at zero. */
  open(holder: Holder): void {
    this.#balances.set(holder, { outstanding: 0, cap: 0, isReturnable: false });
    this.low.add(holder);
  }

  forfeit(holder: Holder): void {
    const balance = this.#balances.get(holder);
    if (balance) this.#tally(balance, -1);
    this.#balances.delete(holder);
    this.low.delete(holder);
  }

  get holders(): Iterable<Holder> {
    return this.#balances.keys();
  }

  /** Takes away what a holder has beyond its cap, and returns that amount. */
  trim(holder: Holder): number {
    const balance = this.#balances.get(holder);
    const excess = balance ? Math.max(0, balance.outstanding - balance.cap) : 0;
    this.spend(holder, excess);
    return excess;
  }

  isHeldBy(holder: Holder): boolean {
    return (this.#balances.get(holder)?.outstanding ?? 0) > 0;
  }

  spend(holder: Holder, amount: number): void {
    const balance = this.#balances.get(holder);
    if (balance)
      this.#update(holder, balance, balance.outstanding - amount, balance.cap, balance.isReturnable);
  }

  /** While more than this is ready, `isDue` is false. */
  get dueAt(): number {
    return this.low.size === 0 ? -1 : Math.floor((this.#limit - this.#promised - this.#awaited) / 2);
  }

  /**
   * A grant is due once the free room matches the work still in the pipe. That is half the window as a rule,
   * and any room at all when the rest is taken by messages that wait for a key.
   */
  isDue(used: number, ready: number): boolean {
    const free = this.#limit - used - this.#promised;
    if (free <= 0 || this.low.size === 0) return false;
    return free >= ready + this.#awaited && (this.#isUndivided || ready === 0 || free >= this.#floor);
  }

  /** Returns the amount to grant. `wanted` is what the source is known to have use for. */
  topUp(holder: Holder, used: number, wanted?: number): number {
    const balance = this.#balances.get(holder);
    const free = this.#limit - used - this.#promised;
    if (!balance || free <= 0) return 0;
    const cap = Math.max(this.#floor, counted(balance), Math.floor(this.#demand(balance, wanted)));
    const outstanding = Math.max(balance.outstanding, Math.min(cap, counted(balance) + free));
    const amount = outstanding - balance.outstanding;
    // If it is still low, it waits behind the others.
    this.low.delete(holder);
    this.#update(holder, balance, outstanding, cap, wanted !== undefined);
    return amount;
  }

  get #isUndivided(): boolean {
    return this.#floor === this.#limit;
  }

  /** The credit that counts as work in the pipe. Among several sources, the rest may never bring a message. */
  get #awaited(): number {
    return this.#isUndivided ? this.#promised : this.#expected;
  }

  /** A source that used all its credit may have twice as much, but only half of what the others have left spare. */
  #demand(balance: Balance, wanted: number | undefined): number {
    if (wanted !== undefined) return Math.min(wanted, this.#limit / 2);
    const unlent = this.#spare - this.#lent + this.#loanTo(balance);
    return Math.min(balance.cap * (balance.outstanding > 0 ? 0.75 : 2), this.#floor + unlent / 2);
  }

  #update(holder: Holder, balance: Balance, outstanding: number, cap: number, isReturnable: boolean): void {
    this.#tally(balance, -1);
    balance.outstanding = outstanding;
    balance.cap = cap;
    balance.isReturnable = isReturnable;
    this.#tally(balance, 1);
    if (balance.outstanding <= balance.cap / 2) this.low.add(holder);
  }

  #tally(balance: Balance, sign: 1 | -1): void {
    const loan = sign * this.#loanTo(balance);
    this.#promised += sign * counted(balance);
    this.#lent += loan;
    if (balance.isReturnable) this.#expected += loan;
  }

  #loanTo(balance: Balance): number {
    return Math.max(0, counted(balance) - this.#floor);
  }
}

function counted({ outstanding, cap }: Balance): number {
  return Math.max(0, Math.min(outstanding, cap));
}
