// Where a subscription reads in one partition, and how it gets there. A cursor outlives links.
import type { SeekTarget } from '../../../../seam/consuming.js';
import { isDate } from '../../../../support/kinds.js';
import { invalid } from '../../../../support/options.js';
import { uniqueName } from '../../names.js';
import { comparePlaces, parseId, type Place } from '../ids.js';
import type { Request } from '../wire/commands.js';
import { MAX_INT } from '../wire/protobuf.js';
import type { Start } from './unpacker.js';

/** The first message to read. */
export interface MessageTarget extends Start {
  readonly batchSize?: number | undefined;
  readonly partition?: number | undefined;
}

export type Target = 'Earliest' | 'Latest' | Date | MessageTarget;

export type Placement = Pick<
  Request<'subscribe'>,
  'subscription' | 'durable' | 'initialPosition' | 'startMessageId'
>;

/** The last entry, and the last up to which all is acked. An entry id of -1 comes before a ledger's first. */
export interface Bounds {
  readonly last: Place;
  readonly acked: Place;
}

/** What a cursor can ask of the broker. */
export interface Steering {
  exists(subscription: string): Promise<boolean>;
  attach(placement: Placement): Promise<void>;
  /** Moves the subscription, which detaches its consumers. */
  move(to: Date | MessageTarget): Promise<void>;
  detach(): void;
  bounds(): Promise<Bounds>;
}

export interface Cursor {
  /** These two leave the consumer attached. They give the message to start at, if it may lie within a batch. */
  open(steering: Steering): Promise<Start | undefined>;
  seek(steering: Steering, target: Target): Promise<Start | undefined>;
  /** The entry's messages have been delivered. */
  passed(entry: Place): void;
  /** The last entry up to which nothing is left to do. */
  progress(bounds: Bounds): Place;
}

const ENDS = {
  Earliest: { ledgerId: -1, entryId: -1, batchIndex: 0 },
  Latest: { ledgerId: MAX_INT, entryId: MAX_INT, batchIndex: 0 },
};

export function parseTarget(target: SeekTarget): Target {
  if (typeof target === 'string' || isDate(target)) return target;
  const id = parseId(target.messageId);
  if (!id) throw invalid('messageId', 'the id of a Pulsar message', target.messageId);
  const { ledgerId, entryId, partition = -1, batchIndex = 0, batchSize } = id.firstChunkMessageId ?? id;
  if (ledgerId < 0) return 'Earliest';
  if (ledgerId >= MAX_INT) return 'Latest';
  return {
    ledgerId,
    entryId: Math.max(0, entryId),
    batchIndex: Math.max(0, batchIndex),
    batchSize,
    partition: partition < 0 ? undefined : partition,
  };
}

export function isMessage(target: Target): target is MessageTarget {
  return typeof target !== 'string' && !isDate(target);
}

/** The broker keeps the place. */
export class DurableCursor implements Cursor {
  readonly #name: string;
  #initial: Target;
  #isNew: boolean | undefined;

  constructor(name: string, initial: Target) {
    this.#name = name;
    this.#initial = initial;
  }

  async open(steering: Steering): Promise<Start | undefined> {
    const initial = this.#initial;
    // SUBSCRIBE can start a durable subscription only at either end.
    const mustMove = typeof initial !== 'string' && (this.#isNew ??= !(await steering.exists(this.#name)));
    await this.#attach(steering);
    const start = mustMove ? await this.seek(steering, initial) : undefined;
    // If the subscription is deleted and made again, it must skip nothing.
    this.#initial = 'Earliest';
    return start;
  }

  async seek(steering: Steering, target: Target): Promise<Start | undefined> {
    await steering.move(typeof target === 'string' ? ENDS[target] : target);
    await this.#attach(steering);
    return isMessage(target) ? target : undefined;
  }

  passed(): void {
    // Only acks move it.
  }

  progress({ acked }: Bounds): Place {
    return acked;
  }

  #attach(steering: Steering): Promise<void> {
    const initialPosition = this.#initial === 'Latest' ? 'Latest' : 'Earliest';
    return steering.attach({ subscription: this.#name, durable: true, initialPosition });
  }
}

/** The broker forgets the place with the link, so each link gets a new cursor that starts after what was delivered. */
export class NonDurableCursor implements Cursor {
  readonly #prefix: string | undefined;
  #target: Target;
  #passed: { ledgerId: number; entryId: number } | undefined;

  constructor(prefix: string | undefined, initial: Target) {
    this.#prefix = prefix;
    this.#target = initial;
  }

  async open(steering: Steering): Promise<Start | undefined> {
    const target = this.#resumption() ?? this.#target;
    const from = isMessage(target) ? target : ENDS[target === 'Latest' ? 'Latest' : 'Earliest'];
    const placement = {
      subscription: uniqueName(this.#prefix),
      durable: false,
      startMessageId: { ledgerId: from.ledgerId, entryId: from.entryId, batchIndex: 0 },
    };
    await steering.attach(placement);
    if (isDate(target)) {
      await steering.move(target);
      // The cursor outlives the move, and wins over the start that is asked for.
      await steering.attach(placement);
    }
    if (target === 'Latest' || isDate(target)) this.passed((await steering.bounds()).acked);
    return isMessage(target) ? target : undefined;
  }

  seek(steering: Steering, target: Target): Promise<Start | undefined> {
    steering.detach();
    this.#target = target;
    this.#passed = undefined;
    return this.open(steering);
  }

  passed({ ledgerId, entryId }: Place): void {
    const passed = (this.#passed ??= { ledgerId, entryId });
    passed.ledgerId = ledgerId;
    passed.entryId = entryId;
  }

  progress({ acked }: Bounds): Place {
    return this.#passed && comparePlaces(this.#passed, acked) > 0 ? this.#passed : acked;
  }

  #resumption(): Target | undefined {
    if (!this.#passed) return undefined;
    const { ledgerId, entryId } = this.#passed;
    return ledgerId < 0 ? 'Earliest' : { ledgerId, entryId: entryId + 1, batchIndex: 0 };
  }
}

/** A non-persistent topic stores nothing, so there is no place to keep. */
export function noCursor(name: string | undefined, durable: boolean): Cursor {
  const open = async (steering: Steering): Promise<undefined> => {
    await steering.attach({ subscription: durable && name ? name : uniqueName(name), durable });
  };
  return { open, seek: open, passed: () => undefined, progress: ({ last }) => last };
}
