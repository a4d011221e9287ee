// The places in which listener calls run. At most `count` run at once, and each passes the gates first.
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
  readonly #gates: readonly Gate[];
  readonly #idle: Slot[] = [];
  #started = 0;

  constructor(count: number, counters: Counters, gates: readonly Gate[]) {
    this.#count = count;
    this.#counters = counters;
    this.#gates = gates;
  }

  /** How many calls have started so far. */
  get started(): number {
    return this.#started;
  }

  get hasFree(): boolean {
    return this.#counters.running < this.#count;
  }

  /** If false, a drain follows when that may have changed. */
  get gatesAllow(): boolean {
    for (const gate of this.#gates) if (!gate.allows()) return false;
    return true;
  }

  run<Work, Argument>(
    owner: CallOwner<Work>,
    work: Work,
    listener: (argument: Argument) => unknown,
    argument: Argument,
  ): void {
    const slot = this.#idle.pop() ?? new Slot(this.#vacate);
    slot.occupy(owner, work, ++this.#started);
    this.#counters.running++;
    let result: unknown;
    try {
      result = listener(argument);
      if (isThenable(result)) result = Promise.resolve(result).then(slot.fulfilled, slot.rejected);
      else result = undefined;
    } catch (error) {
      this.#passed();
      slot.threw(error);
      return;
    }
    this.#passed();
    if (!result) slot.returned();
  }

  stop(): void {
    for (const gate of this.#gates) gate.stop();
  }

  /** After the call's start and not before, so that no clock can see a rate limit exceeded. */
  #passed(): void {
    for (const gate of this.#gates) gate.started();
  }

  readonly #vacate = (slot: Slot): void => {
    this.#counters.running--;
    this.#idle.push(slot);
  };
}

/** It is used for one call after another, so that a call needs no closures of its own. */
class Slot {
  readonly #vacate: (slot: Slot) => void;
  #owner!: CallOwner<unknown>;
  #work: unknown;
  #call = 0;

  constructor(vacate: (slot: Slot) => void) {
    this.#vacate = vacate;
  }

  occupy(owner: CallOwner<unknown>, work: unknown, call: number): void {
    this.#owner = owner;
    this.#work = work;
    this.#call = call;
  }

  returned(): void {
    this.#owner.returned(this.#leave(), this.#call);
  }

  threw(error: unknown): void {
    this.#owner.threw(this.#leave(), error);
  }

  // The freed slot takes its next work at once, within the executor's time slice, and needs no drain task.
  readonly fulfilled = (): void => {
    this.returned();
    this.#owner.drain();
  };

  readonly rejected = (error: unknown): void => {
    this.threw(error);
    this.#owner.drain();
  };

  #leave(): unknown {
    const work = this.#work;
    this.#work = undefined;
    this.#vacate(this);
    return work;
  }
}
