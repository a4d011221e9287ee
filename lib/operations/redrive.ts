// Moves dead letters back to their topics.
// - A dead letter is acked only once the broker has stored its copy, so a run may end at any point.
// - A run ends at the first copy that fails, and first acks those that were stored.
import type { Message } from '../consumer/message.js';
import { MillraceError } from '../support/errors.js';
import { Copier } from './copier.js';
import { DeadLetterReader } from './dead-letter-reader.js';
import type { Host, HostInternals } from './host.js';
import type { RedriveResult, RedriveSettings } from './redrive-options.js';

/** One warning for each skipped message would bury all else in a log. */
const MAX_WARNINGS = 10;

export async function redrive(
  host: Host,
  internals: HostInternals,
  settings: RedriveSettings,
): Promise<RedriveResult> {
  const reader = await DeadLetterReader.open(host, internals, settings);
  return new Run(host, internals, settings, reader).finish();
}

class Run {
  readonly #internals: HostInternals;
  readonly #settings: RedriveSettings;
  readonly #reader: DeadLetterReader;
  readonly #copier: Copier;
  readonly #counts: RedriveResult = { moved: 0, skipped: 0 };
  #picked = 0;
  #homeless = 0;
  #lastTopic: string | undefined;

  constructor(host: Host, internals: HostInternals, settings: RedriveSettings, reader: DeadLetterReader) {
    this.#internals = internals;
    this.#settings = settings;
    this.#reader = reader;
    this.#copier = new Copier(host, (message) => {
      reader.ack(message);
      this.#counts.moved++;
    });
    reader.onUnreadable(() => this.#counts.skipped++);
  }

  async finish(): Promise<RedriveResult> {
    try {
      while (this.#goesOn) {
        const batch = await this.#reader.read();
        if (batch.length === 0) break;
        await this.#moveAll(batch);
      }
    } finally {
      await this.#copier.close();
      if (this.#homeless > MAX_WARNINGS)
        this.#warn(`${this.#homeless} messages in all name no topic to go back to`);
      await this.#reader.close();
    }
    if (this.#copier.failure) throw this.#copier.failure.error;
    if (this.#settings.signal?.aborted) throw this.#settings.signal.reason;
    return this.#counts;
  }

  get #goesOn(): boolean {
    const { limit, signal } = this.#settings;
    return this.#picked < limit && !signal?.aborted && !this.#copier.failure;
  }

  async #moveAll(batch: readonly Message[]): Promise<void> {
    const { filter, onProgress } = this.#settings;
    try {
      for (const message of batch) {
        if (!this.#goesOn) break;
        const isMoved = (!filter || (await filter(message))) && (await this.#move(message));
        if (isMoved) this.#picked++;
        else this.#counts.skipped++;
      }
    } finally {
      await this.#copier.flush();
      onProgress?.({ ...this.#counts });
    }
  }

  /** Resolves with false if the message has nowhere to go. */
  async #move(message: Message): Promise<boolean> {
    const { to, dryRun } = this.#settings;
    const topic = to ?? message.properties.REAL_TOPIC;
    if (!topic) return this.#skip(message, 'it has no REAL_TOPIC');
    if (!to && topic === this.#settings.topic) return this.#skip(message, 'its REAL_TOPIC is this topic');
    if (dryRun) {
      this.#counts.moved++;
      return true;
    }
    // The subjects of one stream share an order, which separate producers would not keep.
    if (this.#internals.protocolName === 'jetstream' && topic !== this.#lastTopic) await this.#copier.flush();
    this.#lastTopic = topic;
    try {
      if (!this.#copier.failure) await this.#copier.send(message, topic);
      return true;
    } catch (error) {
      if (to || !(error instanceof MillraceError) || error.code !== 'INVALID_OPTION') throw error;
      return this.#skip(message, `its REAL_TOPIC cannot be used: ${error.message}`);
    }
  }

  #skip({ id }: Message, why: string): false {
    if (++this.#homeless <= MAX_WARNINGS)
      this.#warn(`Message ${id} stays, since ${why}. To move it, name a topic with the option to`);
    return false;
  }

  #warn(text: string): void {
    this.#internals.logger.warn(`redrive of ${this.#settings.topic}: ${text}`);
  }
}
