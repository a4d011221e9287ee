import { copyOf } from '../../producer/copy.js';
import { DEFAULT_LIMITS, Router } from '../../producer/router.js';
import type { Delivery, SubscriptionSpec } from '../../seam/consuming.js';
import type { Protocol } from '../../seam/protocol.js';
import { backoffDelay } from '../../support/backoff.js';
import { isPermanent, type MillraceError, toMillraceError, wrapError } from '../../support/errors.js';
import type { Pauses } from '../../support/pauses.js';
import type { ConnectionPool } from '../../transport/pool.js';
import type { Reporter } from '../reporter.js';
import type { Envelope } from '../state/envelope.js';

const WRITE_BACKOFF = { minDelayMs: 100, maxDelayMs: 10_000 };
const MAX_REASON_LENGTH = 500;

export interface DeadLetterTarget {
  readonly topic: string;
  readonly subscription?: string;
  readonly properties?: (origin: Delivery) => Record<string, string>;
}

interface Setup extends DeadLetterTarget {
  readonly spec: SubscriptionSpec;
  readonly protocol: Protocol;
  readonly pool: ConnectionPool;
  readonly reporter: Reporter;
  /** Once they are over, writes under way go on, and each new one gets a single try. */
  readonly pauses: Pauses;
}

/** Writes copies to the dead-letter topic. */
export class DeadLetters {
  readonly #uses: Setup;
  readonly #router: Router;

  constructor(uses: Setup) {
    const { topic, protocol, pool, reporter } = uses;
    const warn = (error: MillraceError): void =>
      reporter.warn(wrapError(error.code, 'Dead-letter topic', error));
    const publication = protocol.publication({ topic, retained: true, retainedBy: uses.subscription });
    this.#uses = uses;
    this.#router = new Router(publication, pool, DEFAULT_LIMITS, { warning: warn, failed: warn });
  }

  async open(): Promise<void> {
    try {
      await this.#router.open();
    } catch (error) {
      if ((error as MillraceError).code !== 'TOPIC_NOT_FOUND') throw error;
      throw wrapError('TOPIC_NOT_FOUND', 'The deadLetter option needs its topic', error);
    }
  }

  /** Tries until the copy is `stored`, can `never` be, or is `given-up` because the original will come again. */
  async write(envelope: Envelope, reason: string): Promise<'stored' | 'never' | 'given-up'> {
    const { spec, protocol, reporter, pauses } = this.#uses;
    const { delivery } = envelope;
    const added = this.#uses.properties?.(delivery) ?? {
      REAL_TOPIC: delivery.topic(),
      REAL_SUBSCRIPTION: spec.name ?? '',
      ORIGIN_MESSAGE_ID: delivery.id(),
      DEAD_LETTER_REASON: asOneLine(reason),
    };
    const copy = copyOf(delivery, { ...delivery.properties(), ...added }, protocol);
    let failures = 0;
    do {
      try {
        await this.#router.publish(copy);
        return 'stored';
      } catch (thrown) {
        const error = toMillraceError(thrown, 'CONNECTION_FAILED', 'The write failed');
        const hopeless = isPermanent(error) || (!pauses.isOver && this.#router.isClosed);
        const what = hopeless ? 'can never be dead-lettered, so it is nacked' : 'was not dead-lettered yet';
        reporter.warn(wrapError(error.code, `Message ${delivery.id()} ${what}`, error), envelope.message);
        if (hopeless) return 'never';
      }
      await pauses.wait(backoffDelay(WRITE_BACKOFF, ++failures));
    } while (!pauses.isOver && !envelope.isStale);
    return 'given-up';
  }

  close(): Promise<void> {
    return this.#router.close();
  }
}

/** A reason often quotes an error, and must fit in any broker's property. */
function asOneLine(reason: string): string {
  return reason
    .slice(0, MAX_REASON_LENGTH)
    .replace(/[\p{Control}\p{Surrogate}]+/gu, ' ')
    .trim();
}
