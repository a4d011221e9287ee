import type { Link } from '../seam/link.js';
import { MillraceError } from '../support/errors.js';
import type { ConnectionPool } from './pool.js';
import { Reconnector } from './reconnector.js';

const SOCKET_GRACE_MS = 100;

/** Asks the broker questions that need no lasting session, each on a link of its own. */
export class Inquiries {
  readonly #pool: ConnectionPool;
  readonly #warn: (error: MillraceError) => void;
  readonly #underWay = new Set<{ close(): Promise<void> }>();
  #isClosed = false;

  constructor(pool: ConnectionPool, warn: (error: MillraceError) => void) {
    this.#pool = pool;
    this.#warn = warn;
  }

  /** Tries each server once. The link stays until `use` ends, so that links opened there share its connection. */
  async ask<T>(question: (link: Link) => Promise<T>, use?: (answer: T) => Promise<void>): Promise<T> {
    if (this.#isClosed) throw new MillraceError('CLOSED', 'The connection was closed');
    const inquiry: Reconnector<T> = new Reconnector(this.#pool, question, {
      warning: (error) => {
        if (this.#underWay.has(inquiry)) this.#warn(error);
      },
      // The answer is in, so a lost link is no matter.
      down: () => void this.#finish(inquiry),
    });
    this.#underWay.add(inquiry);
    try {
      const answer = await inquiry.open();
      await use?.(answer);
      return answer;
    } finally {
      await this.#finish(inquiry);
    }
  }

  /** Rejects those under way, and refuses new ones. */
  close(): void {
    this.#isClosed = true;
    for (const inquiry of this.#underWay) void inquiry.close();
  }

  #finish<T>(inquiry: Reconnector<T>): Promise<void> {
    this.#underWay.delete(inquiry);
    return inquiry.close(SOCKET_GRACE_MS);
  }
}
