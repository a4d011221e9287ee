import { describeError, type MillraceError } from '../support/errors.js';
import type { Logger } from '../support/logger.js';
import type { ConsumerEvents } from './events.js';
import type { Message } from './message.js';

type Events = ConsumerEvents<unknown>;

/** Returns whether anyone listens. */
export type Emit = <E extends keyof Events>(event: E, ...args: Events[E]) => boolean;

/** Emits a consumer's events. It never throws, and logs a fault that nobody listens for. */
export class Reporter {
  readonly #emit: Emit;
  readonly #logger: Logger;
  readonly #name: string;
  readonly #warned = new Set<string>();
  /** Holds events back until the code that awaits `subscribe` has had its chance to listen. */
  #early: (() => void)[] | undefined = [];

  constructor(emit: Emit, logger: Logger, name: string) {
    this.#emit = emit;
    this.#logger = logger;
    this.#name = name;
  }

  start(): void {
    const early = this.#early ?? [];
    this.#early = undefined;
    for (const report of early) report();
  }

  emit<E extends keyof Events>(event: E, args: Events[E], unheard?: () => void): void {
    if (this.#early) {
      this.#early.push(() => this.emit(event, args, unheard));
      return;
    }
    try {
      if (!this.#emit(event, ...args)) unheard?.();
    } catch (error) {
      this.logError(`a handler of the ${event} event threw`, error);
    }
  }

  warn(error: MillraceError, message?: Message<unknown>): void {
    this.emit('warning', message ? [error, message] : [error], () => this.#logWarning(error.message));
  }

  /** For a mistake in the user's code, which would otherwise be reported for every message. */
  warnOnce(error: MillraceError): void {
    if (this.#warned.has(error.message)) return;
    this.#warned.add(error.message);
    this.warn(error);
  }

  listenerFailed(error: unknown, message: Message<unknown>): void {
    // Only the first attempt's error is logged with its stack.
    this.emit('listenerError', [error, message], () =>
      this.logError(
        `attempt ${message.attempt} at message ${message.id} failed`,
        error,
        message.attempt === 1,
      ),
    );
  }

  deadLettered(message: Message<unknown>, reason: string): void {
    this.emit('deadLetter', [message, reason], () =>
      this.#logWarning(`message ${message.id} was dead-lettered: ${reason}`),
    );
  }

  circuitChanged(state: 'open' | 'closed'): void {
    const text = state === 'open' ? 'too many calls in a row failed, so only probes run' : 'a call succeeded';
    // Logged even if it is listened for, since instrumentation listens too.
    this.#logWarning(`the circuit is ${state}: ${text}`);
    this.emit('circuit', [state]);
  }

  failed(error: MillraceError): void {
    this.emit('error', [error], () => this.logError('the consumer has closed', error));
  }

  logError(what: string, error: unknown, inFull = true): void {
    this.#logger.error(`${this.#name}: ${what}: ${describeError(error)}`, ...(inFull ? [error] : []));
  }

  #logWarning(text: string): void {
    this.#logger.warn(`${this.#name}: ${text}`);
  }
}
