// nats-server cuts off a connection that is `max_pending` behind, 64 MiB by default. So the bytes that all the users
// of one connection have asked for come out of one budget, which has two parts.
// - A request that may wait long takes a slice of the standing part. The slices shrink as users join and the part
//   fills, but there is always one to be had, so an idle user always has a request open.
// - A user that has more waiting than its slice holds borrows from the other part, briefly and in turn. Idle users
//   hold none of that, so however many there are, they cannot hold up a busy one.

const MIB = 1024 * 1024;
const STANDING_BYTES = 32 * MIB;
const BRIEF_BYTES = 12 * MIB;
const MIN_SLICE_BYTES = 4096;
/** So that a few can borrow at once. */
export const USUAL_LOAN_BYTES = BRIEF_BYTES / 3;

export interface Allowance {
  readonly bytes: number;
  /** Others are waiting for these bytes, so the request must end soon. */
  readonly isLoan: boolean;
  /** May be called more than once. */
  readonly release: () => void;
}

export class ByteBudget {
  /** How each user is told to ask again. */
  readonly #users = new Set<() => void>();
  /** Those of them that wait for a loan, in turn. */
  readonly #line = new Set<() => void>();
  #standing = 0;
  #lent = 0;

  /** The most that `reserve` may be asked for now. */
  get slice(): number {
    return Math.max(MIN_SLICE_BYTES, Math.floor((STANDING_BYTES - this.#standing) / (2 * this.#users.size)));
  }

  join(user: () => void): void {
    this.#users.add(user);
  }

  leave(user: () => void): void {
    this.#users.delete(user);
    if (this.#line.delete(user)) this.#serveLine();
  }

  reserve(bytes: number): Allowance {
    this.#standing += bytes;
    return allowance(bytes, false, () => (this.#standing -= bytes));
  }

  /** Gives undefined if the user must wait. It is then called when its turn has come. */
  borrow(bytes: number, user: () => void): Allowance | undefined {
    const [first = user] = this.#line;
    if (first !== user || !this.#hasRoom()) {
      this.#line.add(user);
      return undefined;
    }
    this.#line.delete(user);
    this.#lent += bytes;
    return allowance(bytes, true, () => {
      this.#lent -= bytes;
      this.#serveLine();
    });
  }

  /** Whatever the next loan's size, so that a message of any size gets its turn. */
  #hasRoom(): boolean {
    return this.#lent <= BRIEF_BYTES - USUAL_LOAN_BYTES;
  }

  #serveLine(): void {
    for (const user of this.#line) {
      if (!this.#hasRoom()) return;
      user();
      // One that is still first, though there is room, no longer wants its turn.
      const [first] = this.#line;
      if (first === user && this.#hasRoom()) this.#line.delete(user);
    }
  }
}

function allowance(bytes: number, isLoan: boolean, giveBack: () => void): Allowance {
  let isHeld = true;
  const release = (): void => {
    if (!isHeld) return;
    isHeld = false;
    giveBack();
  };
  return { bytes, isLoan, release };
}
