// Reads, once each and in order, the dead letters that a topic held when the reading began.
// - The durable subscription is the only record of what has been moved: an acked message is gone from it.
// - What is not acked stays in hand until `close` gives it back, since a nack would lose its place in line.
// - So the subscription may never be acked up to its end. The reading is also over once as many messages have been
//   seen as the broker's backlog has counted. That is first asked before any letter can have failed again and returned.
import type { Consumer } from '../consumer/consumer.js';
import type { Message } from '../consumer/message.js';
import { deliveryOf } from '../producer/copy.js';
import type { Protocol } from '../seam/protocol.js';
import { DEAD_LETTER_SUBSCRIPTION as SUBSCRIPTION } from '../seam/redriving.js';
import { hasCode, MillraceError } from '../support/errors.js';
import { invalidOption } from '../support/options.js';
import type { Host, HostInternals } from './host.js';
import type { RedriveSettings } from './redrive-options.js';

const BATCH = { maxMessages: 500, maxBytes: 4 * 1024 * 1024, timeoutMs: 0 };
const QUIET_MS = 1000;
/** Longer than a broker takes to send again what a killed run had in hand. */
const STALL_MS = 45_000;
/** How long to wait for the rest of those that an earlier run handed back. */
const GATHER_MS = 2000;

export class DeadLetterReader {
  readonly #consumer: Consumer;
  readonly #isDurable: boolean;
  readonly #internals: HostInternals;
  readonly #protocol: Protocol;
  readonly #settings: RedriveSettings;
  /** By id, since a lost connection makes the broker send them again. */
  readonly #acked = new Set<string>();
  readonly #seen = new Set<string>();
  /** What the backlog counts for those that were seen, and for those that were acked. */
  readonly #weights = { seen: 0, acked: 0 };
  /** At least how many there were at the start. Those that came later only add to it. */
  #expected: number | undefined;
  #inOrder: Message[] = [];

  static async open(
    host: Host,
    internals: HostInternals,
    protocol: Protocol,
    settings: RedriveSettings,
  ): Promise<DeadLetterReader> {
    const { topic, dryRun, signal } = settings;
    const { features, redriving } = protocol;
    // A mistyped topic must not pass for one with no dead letters.
    await internals.inquire(async (_, link) => redriving?.requireTopic?.(link, topic));
    const readAs = async (subscription: string): Promise<DeadLetterReader> => {
      // Without the subscription nothing was ever moved, so a dry run can read all and leave no trace.
      const isDurable = !dryRun || (await exists(host, topic, subscription));
      const consumer = await host.subscribe({
        topic,
        signal,
        initialPosition: 'Earliest',
        stopAtEnd: true,
        maxUnsettled: Infinity,
        // A letter that cannot be read must not hold its key.
        unordered: true,
        subscriptionType: redriving?.subscriptionType ?? 'Exclusive',
        // An encrypted message is moved as it is, with no key.
        ...(features.decryption === true && { decryption: { onFailure: 'Consume' } }),
        ...(isDurable ? { subscription } : { subscriptionMode: 'NonDurable' }),
      });
      return new DeadLetterReader(consumer, isDurable, internals, protocol, settings);
    };
    const ownName = redriving?.ownSubscription?.(topic);
    if (!ownName) return readAs(SUBSCRIPTION);
    if (await exists(host, topic, ownName).catch(() => false)) return readAs(ownName);
    return readAs(SUBSCRIPTION).catch((error: unknown) => {
      if (!hasCode(error, 'INVALID_OPTION')) throw error;
      return readAs(ownName);
    });
  }

  private constructor(
    consumer: Consumer,
    isDurable: boolean,
    internals: HostInternals,
    protocol: Protocol,
    settings: RedriveSettings,
  ) {
    this.#consumer = consumer;
    this.#isDurable = isDurable;
    this.#internals = internals;
    this.#protocol = protocol;
    this.#settings = settings;
    // `close` throws it.
    consumer.on('error', () => undefined);
  }

  /** Reports each message that cannot be read, which the consumer warns of and never hands out. */
  onUnreadable(report: () => void): void {
    this.#consumer.on('rejected', (_error, message) => {
      if (this.#admit(message as Message)) report();
    });
  }

  /** The next dead letters, or none at the end. */
  async read(): Promise<Message[]> {
    try {
      if (this.#expected === undefined && this.#isDurable) await this.#count();
      if (this.#inOrder.length === 0) this.#inOrder = await this.#nextInOrder();
      return this.#inOrder.splice(0, BATCH.maxMessages);
    } catch (error) {
      if (this.#internals.isClosed() || !hasCode(error, 'CLOSED')) throw error;
      return [];
    }
  }

  ack(message: Message): void {
    this.#acked.add(message.id);
    this.#weights.acked += this.#weightOf(message);
    message.ack();
  }

  /** Sends the acks, and hands back the rest. */
  async close(): Promise<void> {
    const { error, unconfirmedAcks } = await this.#consumer.close();
    if (error) throw error;
    if (this.#isDurable && unconfirmedAcks > 0) {
      throw new MillraceError(
        'CONNECTION_FAILED',
        `The broker did not confirm the acks of ${unconfirmedAcks} dead letters, which a later run may move again`,
      );
    }
  }

  /** Whether this is the first sight of a message. */
  #admit(message: Message): boolean {
    const { id } = message;
    if (this.#acked.has(id) || !this.#isDurable) message.ack();
    if (this.#seen.has(id)) return false;
    this.#seen.add(id);
    this.#weights.seen += this.#weightOf(message);
    return true;
  }

  async #backlog(): Promise<number> {
    const { redriving } = this.#protocol;
    if (!redriving?.backlogOf) return this.#consumer.backlog();
    let count = 0;
    await this.#consumer.request(async (session) => {
      const own = (await redriving.backlogOf?.(session)) ?? 0;
      count += own;
    });
    return count;
  }

  #weightOf(message: Message): number {
    return this.#protocol.redriving?.weightOf?.(deliveryOf(message)) ?? 1;
  }

  async #nextInOrder(): Promise<Message[]> {
    const batch = await this.#nextBatch(STALL_MS);
    if (!batch) throw this.#stalled();
    const { redriving } = this.#protocol;
    if (!redriving?.positionOf) return batch;
    // What was handed back comes before all else.
    for (let more: Message[] | undefined = batch; wasHandedBack(more?.at(-1));) {
      more = await this.#nextBatch(GATHER_MS);
      batch.push(...(more ?? []));
    }
    // A subscription that was made elsewhere may have another filter.
    const { topic } = this.#settings;
    const stray = this.#protocol.isWildcard?.(topic)
      ? undefined
      : batch.find((message) => message.topic !== topic);
    if (stray) throw invalidOption(`The durable ${SUBSCRIPTION} delivers ${stray.topic}, not only ${topic}`);
    const position = (message: Message): number => redriving.positionOf?.(deliveryOf(message)) ?? 0;
    return batch.sort((one, other) => position(one) - position(other));
  }

  /** Gives none at the end, and `undefined` if there are more which have not come in that time. */
  async #nextBatch(timeoutMs: number): Promise<Message[] | undefined> {
    const quietMs = this.#protocol.redriving?.quietMs ?? QUIET_MS;
    for (let waitedMs = 0; waitedMs < timeoutMs; waitedMs += quietMs) {
      const fresh = await this.#receive(quietMs);
      if (fresh.length > 0) return fresh;
      if (await this.#hasSeenAll()) return this.#receive(0);
    }
    return undefined;
  }

  #stalled(): MillraceError {
    const what = `${this.#settings.topic} has more dead letters, but none has come for ${STALL_MS / 1000} s`;
    const cause =
      this.#consumer.state === 'ready'
        ? `Another consumer of ${SUBSCRIPTION} may hold them, or the broker may cap how many are left unacked`
        : 'The connection is down';
    return new MillraceError('TIMEOUT', `${what}. ${cause}`);
  }

  /** Gives none if nothing new has come in that time. */
  async #receive(timeoutMs: number): Promise<Message[]> {
    const { signal } = this.#settings;
    const deadline = performance.now() + timeoutMs;
    for (;;) {
      const queued = await this.#consumer.batchReceive({ ...BATCH, signal });
      const leftMs = Math.max(0, deadline - performance.now());
      const batch =
        queued.length > 0 ? queued : [await this.#consumer.receive({ timeoutMs: leftMs, signal })];
      const fresh = batch.filter((message): message is Message => message !== null && this.#admit(message));
      if (fresh.length > 0 || (leftMs === 0 && queued.length < BATCH.maxMessages)) return fresh;
    }
  }

  async #hasSeenAll(): Promise<boolean> {
    const consumer = this.#consumer;
    // With nothing left unacked, the consumer finds the end by itself.
    if (!this.#isDurable || this.#seen.size === this.#acked.size || consumer.state !== 'ready') return false;
    const expected = await this.#count();
    return this.#weights.seen + consumer.heldPastEnd >= expected;
  }

  async #count(): Promise<number> {
    const backlog = await this.#backlog().catch((error: unknown) => {
      if (this.#consumer.state === 'ready') throw error;
      return Infinity;
    });
    return (this.#expected = Math.min(this.#expected ?? Infinity, this.#weights.acked + backlog));
  }
}

/** By the broker's own count, since a message's leaves clean hand-backs out. */
function wasHandedBack(message: Message | undefined): boolean {
  return message !== undefined && deliveryOf(message).redeliveryCount() > 0;
}

async function exists(host: Host, topic: string, subscription: string): Promise<boolean> {
  try {
    await host.backlog({ topic, subscription });
    return true;
  } catch (error) {
    if (hasCode(error, 'TOPIC_NOT_FOUND')) return false;
    throw error;
  }
}
