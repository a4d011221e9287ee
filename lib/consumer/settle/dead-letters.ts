import type { Publisher } from '../../producer/publisher.js';
import { backoffDelay } from '../../support/backoff.js';
import { isPermanent, toMillraceError, wrapError } from '../../support/errors.js';
import { type Deferred, deferred, within } from '../../support/promises.js';
import type { Envelope } from '../state/envelope.js';
import type { Parts } from '../parts.js';

const WRITE_BACKOFF = { minDelayMs: 100, maxDelayMs: 10_000 };
const MAX_REASON_LENGTH = 500;

/** Writes copies to the dead-letter topic. */
export class DeadLetters {
  readonly #parts: Parts;
  readonly #publisher: Publisher;
  readonly #pauses = new Set<Deferred<void>>();
  #retrying = true;

  constructor(parts: Parts, publisher: Publisher) {
    this.#parts = parts;
    this.#publisher = publisher;
  }

  /** Tries until the copy is `stored`, can `never` be, or is `given-up` because the original will come again. */
  async write(envelope: Envelope, reason: string): Promise<'stored' | 'never' | 'given-up'> {
    const { arrivals, reporter, settings } = this.#parts;
    const { delivery } = envelope;
    const copy = {
      data: delivery.data(),
      key: delivery.key(),
      eventTime: delivery.eventTime(),
      properties: {
        ...delivery.properties(),
        REAL_TOPIC: delivery.topic(),
        REAL_SUBSCRIPTION: settings.spec.name ?? '',
        ORIGIN_MESSAGE_ID: delivery.id(),
        DEAD_LETTER_REASON: asOneLine(reason),
      },
    };
    let failures = 0;
    do {
      try {
        await this.#publisher.publish(copy);
        return 'stored';
      } catch (thrown) {
        const error = toMillraceError(thrown, 'CONNECTION_FAILED', 'The write failed');
        const hopeless = isPermanent(error) || (this.#retrying && this.#publisher.isClosed);
        const what = hopeless ? 'can never be dead-lettered, so it is nacked' : 'was not dead-lettered yet';
        reporter.warn(wrapError(error.code, `Message ${delivery.id()} ${what}`, error), envelope.message);
        if (hopeless) return 'never';
      }
      await this.#pause(backoffDelay(WRITE_BACKOFF, ++failures));
    } while (this.#retrying && !arrivals.isStale(envelope));
    return 'given-up';
  }

  /** Writes under way go on, and each new one gets a single try. */
  stopRetrying(): void {
    this.#retrying = false;
    for (const pause of this.#pauses) pause.resolve();
  }

  async #pause(delayMs: number): Promise<void> {
    if (!this.#retrying) return;
    const pause = deferred();
    this.#pauses.add(pause);
    await within(delayMs, pause.promise, () => undefined);
    this.#pauses.delete(pause);
  }
}

/** A reason often quotes an error, and must fit in any broker's property. */
function asOneLine(reason: string): string {
  return reason
    .slice(0, MAX_REASON_LENGTH)
    .replace(/[\p{Control}\p{Surrogate}]+/gu, ' ')
    .trim();
}
