// The places in which listener calls run. At most `count` run at once, and each passes the gate first.
import type { Counters } from '../state/counters.js';
import { isThenable } from '../../support/promises.js';
import type { Gate } from './gate.js';

/** Whoever chose what a call runs on. `call` numbers the calls in the order of their starts, from 1. */
export interface CallOwner<Work> {
  returned(work: Work, call: number): void;
  threw(work: Work, error: unknown): void;
  drain(): void;
}

export class Slots {
  readonly #count: number;
  readonly #counters: Counters;
  readonly #gate: Gate | undefined;
  readonly #idle: Slot[] = [];
  #started = 0;

  constructor(count: number, counters: Counters, gate: Gate | undefined) {
    this.#count = count;
    this.#counters = counters;
    this.#gate = gate;
  }

  /** How many calls have started so far. */
  get started(): number {
    return this.#started;
  }

  get hasFree(): boolean {
    return this.#counters.running < this.#count;
  }

  /** If false, a drain follows when that may have changed. */
  get gateAllows(): boolean {
    return this.#gate?.allows() ?? true;
  }

  run<Work, Argument>(
    owner: CallOwner<Work>,
    work: Work,
    listener: (argument: Argument) => unknown,
    argument: Argument,
  ): void {
    const call = ++this.#started;
    let isOver = true;
    this.#counters.running++;
    try {
      const result = listener(argument);
      if (isThenable(result)) {
        (this.#idle.pop() ?? new Slot(this.#vacate)).await(result, owner, work, call);
        isOver = false;
      }
    } catch (error) {
      this.#gate?.started();
      this.#counters.running--;
      owner.threw(work, error);
      return;
    }
    // After the call's start and not before, so that no clock can see a rate limit exceeded.
    this.#gate?.started();
    if (!isOver) return;
    this.#counters.running--;
    owner.returned(work, call);
  }

  stop(): void {
    this.#gate?.stop();
  }

  readonly #vacate = (slot: Slot): void => {
    this.#counters.running--;
    this.#idle.push(slot);
  };
}

/** It awaits one async call after another, so that a call needs no closures of its own. */
class Slot {
  readonly #vacate: (slot: Slot) => void;
  #owner!: CallOwner<unknown>;
  #work: unknown;
  #call = 0;

  constructor(vacate: (slot: Slot) => void) {
    this.#vacate = vacate;
  }

  await(result: PromiseLike<unknown>, owner: CallOwner<unknown>, work: unknown, call: number): void {
    this.#owner = owner;
    this.#work = work;
    this.#call = call;
    void Promise.resolve(result).then(this.#fulfilled, this.#rejected);
  }

  // The freed slot takes its next work at once, within the executor's time slice, and needs no drain task.
  readonly #fulfilled = (): void => {
    const owner = this.#owner;
    owner.returned(this.#leave(), this.#call);
    owner.drain();
  };

  readonly #rejected = (error: unknown): void => {
    const owner = this.#owner;
    owner.threw(this.#leave(), error);
    owner.drain();
  };

  #leave(): unknown {
    const work = this.#work;
    this.#work = undefined;
    this.#vacate(this);
    return work;
  }
}
