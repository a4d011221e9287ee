import type { Content, Outgoing } from '../seam/publishing.js';
import type { MillraceError } from '../support/errors.js';

/** The messages published between one flush and the next, of which `left` have no outcome yet. */
export interface Round {
  left: number;
  ended?: () => void;
}

export interface SendOwner {
  ended(send: PendingSend, wasStored: boolean): void;
}

let lastSerial = 0;

/** One message, from `send` to its one outcome. */
export class PendingSend implements Outgoing {
  declare readonly data: Uint8Array;
  declare readonly key: string | undefined;
  declare readonly properties: Content['properties'];
  declare readonly eventTime: number | undefined;
  readonly content: Content;
  readonly outcome: Promise<string>;
  readonly serial = ++lastSerial;
  readonly sentAt = Math.ceil(performance.now());
  isPending = true;
  /** The number of the write that took it to the current link. */
  write = Infinity;
  previous: PendingSend | undefined;
  next: PendingSend | undefined;
  readonly #owner: SendOwner;
  readonly #round: Round;
  #resolve!: (id: string) => void;
  #reject!: (error: MillraceError) => void;

  constructor(content: Content, round: Round, owner: SendOwner) {
    Object.assign(this, content);
    this.content = content;
    this.#owner = owner;
    this.#round = round;
    round.left++;
    this.outcome = new Promise((resolve, reject) => {
      this.#resolve = resolve;
      this.#reject = reject;
    });
  }

  stored(id: string): void {
    this.#resolve(id);
    this.end(true);
  }

  refused(error: MillraceError): void {
    this.#reject(error);
    this.end(false);
  }

  private end(wasStored: boolean): void {
    if (!this.isPending) return;
    this.isPending = false;
    this.#owner.ended(this, wasStored);
    if (--this.#round.left === 0) this.#round.ended?.();
  }
}
