// Starts listener calls, and decides what follows each.
// - At most `concurrency` calls run at once, and never two for one order key.
// - A message that waits for a retry holds its key and its room in the queue, but no slot.
import { backoffDelay } from '../../support/backoff.js';
import { describeError, wrapError } from '../../support/errors.js';
import { invalid } from '../../support/options.js';
import { isThenable } from '../../support/promises.js';
import type { Dispatcher } from './dispatcher.js';
import type { Envelope } from '../state/envelope.js';
import type { Intake } from './intake.js';
import type { Call } from './interceptors.js';
import type { Message } from '../message.js';
import type { Parts } from '../parts.js';
import type { Settler } from '../settle/settler.js';

export class ListenerDispatcher implements Dispatcher {
  readonly #parts: Parts;
  readonly #intake: Intake;
  readonly #settler: Settler;
  readonly #call: Call;
  readonly #slots: number;
  /** One call at a time cannot overlap another, so a key need be read only once a message outlives its call. */
  readonly #claimsLazily: boolean;
  #stopped = false;

  constructor(parts: Parts, intake: Intake, settler: Settler, call: Call) {
    this.#parts = parts;
    this.#intake = intake;
    this.#settler = settler;
    this.#call = call;
    this.#slots = parts.settings.concurrency.count;
    this.#claimsLazily = this.#slots === 1 && !parts.settings.orderBy;
  }

  drain(): void {
    const { counters, keys, queue, slice, wake } = this.#parts;
    while (counters.running < this.#slots && this.#intake.flowing) {
      if (keys.ready.length === 0 && !queue.peek()) return;
      if (!slice.allowsStep()) {
        wake();
        return;
      }
      // Whatever is ready arrived before all that is still in the queue.
      if (keys.ready.length > 0 && !this.#intake.isolating) {
        this.#resume(keys.ready.pop() as Envelope);
      } else {
        const head = this.#intake.peek();
        if (!head) return;
        if (this.#admit(head)) this.#start(head);
      }
    }
  }

  stop(): void {
    this.#stopped = true;
    for (const envelope of this.#parts.inHand.list()) {
      if (envelope.stage === 'retrying') envelope.cancelTimer();
    }
  }

  /** Takes the head out of the line. True if it may start now. */
  #admit(head: Envelope): boolean {
    const { keys, queue, inHand } = this.#parts;
    let key: string | undefined;
    try {
      if (!this.#claimsLazily || keys.anyHeld) key = this.#orderKey(head);
    } catch (error) {
      this.#settler.reject(head, wrapError('DECODE_FAILED', 'orderBy threw', error));
      return false;
    }
    // orderBy may have paused the consumer.
    if (!this.#intake.flowing) return false;
    if (keys.claim(head, key)) {
      queue.take();
      return true;
    }
    queue.setAside();
    inHand.changed();
    return false;
  }

  #orderKey(envelope: Envelope): string | undefined {
    const { orderBy } = this.#parts.settings;
    if (!orderBy) return envelope.delivery.key();
    const key = orderBy(this.#settler.messageOf(envelope)) ?? undefined;
    if (key === undefined || typeof key === 'string') return key;
    // Untyped callers often give a numeric id.
    if (typeof key === 'number' || typeof key === 'bigint') return String(key);
    throw invalid('The order key', 'a string or undefined', key);
  }

  #resume(envelope: Envelope): void {
    if (envelope.stage === 'retrying') this.#parts.counters.retried++;
    // It was settled while it waited for a slot.
    else if (envelope.stage !== 'queued') return;
    this.#parts.queue.vacate(envelope);
    this.#start(envelope);
  }

  #start(envelope: Envelope): void {
    const message = this.#settler.handOut(envelope);
    envelope.running = true;
    this.#parts.counters.running++;
    try {
      const result = this.#call(message);
      if (isThenable(result)) {
        this.#await(envelope, message, result);
        return;
      }
    } catch (error) {
      this.#threw(envelope, message, error);
      return;
    }
    this.#returned(envelope);
  }

  /** The freed slot takes its next message at once, within the executor's time slice, and needs no drain task. */
  #await(envelope: Envelope, message: Message<unknown>, result: PromiseLike<unknown>): void {
    Promise.resolve(result).then(
      () => {
        this.#returned(envelope);
        this.drain();
      },
      (error: unknown) => {
        this.#threw(envelope, message, error);
        this.drain();
      },
    );
  }

  #returned(envelope: Envelope): void {
    if (this.#parts.settings.autoAck) this.#settler.autoAck(envelope);
    this.#endCall(envelope);
  }

  #threw(envelope: Envelope, message: Message<unknown>, error: unknown): void {
    const { reporter, arrivals, settings } = this.#parts;
    // A handler may settle the message, which then is not retried.
    reporter.listenerFailed(error, message);
    if (envelope.stage === 'in-hand' && !arrivals.isStale(envelope)) {
      if (this.#stopped || message.attempt < settings.retry.maxAttempts)
        this.#retryLater(envelope, message.attempt);
      else this.#settler.giveUp(envelope, `Attempt ${message.attempt} failed: ${describeError(error)}`);
    }
    this.#endCall(envelope);
  }

  #retryLater(envelope: Envelope, failures: number): void {
    const { queue, keys, settings, wake } = this.#parts;
    envelope.stage = 'retrying';
    envelope.cancelTimer();
    queue.reserve(envelope);
    // A closing consumer hands it back instead.
    if (this.#stopped) return;
    envelope.timer = setTimeout(
      () => {
        keys.ready.push(envelope);
        wake();
      },
      backoffDelay(settings.retry, failures),
    );
  }

  #endCall(envelope: Envelope): void {
    const { counters, keys, inHand, arrivals } = this.#parts;
    envelope.running = false;
    counters.running--;
    switch (envelope.stage) {
      case 'retrying':
      case 'dead-lettering':
        if (this.#claimsLazily && envelope.heldKey === undefined)
          keys.claim(envelope, envelope.delivery.key());
        inHand.changed();
        break;
      case 'in-hand':
        keys.release(envelope);
        if (arrivals.isStale(envelope)) this.#settler.drop(envelope);
        else inHand.changed();
        break;
      default:
        this.#settler.retire(envelope);
    }
  }
}
