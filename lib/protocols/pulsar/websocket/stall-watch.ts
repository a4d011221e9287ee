// Pulsar's WebSocket service can stop delivering and still answer probes: at a message with a null value, at one
// that it cannot decrypt, or when its own consumer is closed. Only the broker's statistics show it.
// - Only a socket that is owed messages and has answered all it got is judged.
// - One look may catch a message in transit. A verdict takes two in a row, with no delivery between them.
import type { SubscriptionType } from '../../../seam/consuming.js';
import { MillraceError } from '../../../support/errors.js';
import { show } from '../../../support/options.js';
import { type Admin, consumersIn } from '../admin.js';
import type { Fields } from '../json.js';
import type { TopicSocket } from './topic-socket.js';

/** While all is well, statistics are fetched at one keep-alive probe in this many. */
const PROBES_PER_LOOK = 4;

export interface Identity {
  readonly subscription: string;
  readonly consumerName: string;
  readonly type: SubscriptionType;
}

export function isShared(type: SubscriptionType): boolean {
  return type === 'Shared' || type === 'KeyShared';
}

export class StallWatch {
  readonly #admin: Admin;
  readonly #identity: Identity;
  readonly #silences = new WeakMap<TopicSocket, { received: number; probes: number; suspect: boolean }>();

  constructor(admin: Admin, identity: Identity) {
    this.#admin = admin;
    this.#identity = identity;
  }

  /** Call at each probe. Resolves with the error if the socket has stalled, and never rejects. */
  async check(socket: TopicSocket): Promise<MillraceError | undefined> {
    const { received, topic } = socket;
    if (socket.permits === 0 || socket.answered < received) return undefined;
    let silence = this.#silences.get(socket);
    if (silence?.received !== received)
      this.#silences.set(socket, (silence = { received, probes: 0, suspect: false }));
    if (silence.probes++ % PROBES_PER_LOOK !== 0 && !silence.suspect) return undefined;

    const partitions = await this.#admin.statistics(topic, this.#identity.subscription);
    const fault =
      partitions && socket.received === received ? this.#diagnose(partitions, received) : undefined;
    const wasSuspect = silence.suspect;
    silence.suspect = fault !== undefined;
    if (fault === undefined || !wasSuspect) return undefined;
    return new MillraceError('PROTOCOL_ERROR', `Pulsar has stopped delivering ${show(topic.name)}: ${fault}`);
  }

  #diagnose(partitions: Fields[], received: number): string | undefined {
    const { consumerName, type } = this.#identity;
    const namesakes = partitions.map((partition) =>
      consumersIn(partition).filter((consumer) => consumer.consumerName === consumerName),
    );
    const ours = namesakes.flat();
    if (ours.length === 0) return 'the broker no longer lists this consumer. Check that the topic exists';
    // Replicas that share a consumerName cannot be told apart.
    if (namesakes.some(({ length }) => length > 1)) return undefined;
    // The broker counts unacked messages on shared subscriptions only.
    const isWithheld = isShared(type)
      ? sum(ours, 'unackedMessages') > 0
      : sum(ours, 'msgOutCounter') > received && sum(partitions, 'msgBacklog') > 0;
    return isWithheld
      ? 'its WebSocket service cannot pass on a message with a null value, or an encrypted one. ' +
          'Move past it with seek() or pulsar-admin topics skip'
      : undefined;
  }
}

function sum(items: Fields[], field: string): number {
  return items.reduce((total, item) => total + (typeof item[field] === 'number' ? item[field] : 0), 0);
}
