// Spreads a KeyShared subscription's messages over its members.
// - A key belongs to the member, of those not stopped, that scores highest for it. So a member that comes or goes
//   moves only its own share of the keys.
// - While a member has unsettled messages of a key, it has a claim on the key, and no other member gets any.
// - Each member has its own lane, so one without credit holds up only its own keys.
// Keys are told apart by a hash. Two that collide are treated as one, which is safe.
import type { Member } from './member.js';
import { earlier, MessageQueue } from './message-queue.js';
import type { StoredMessage } from './stored-message.js';

interface Lane {
  readonly seed: number;
  readonly queue: MessageQueue;
}

interface Claim {
  readonly member: Member;
  unsettled: number;
  /** Messages for the key's new owner. */
  waiting: StoredMessage[];
}

export class KeyRouter {
  readonly #unrouted: MessageQueue;
  readonly #keyless = new MessageQueue();
  readonly #claims = new Map<number, Claim>();
  #lanes = new Map<Member, Lane>();

  /** Takes messages from `unrouted` as they are needed, and puts back those that must be routed again. */
  constructor(unrouted: MessageQueue) {
    this.#unrouted = unrouted;
  }

  setMembers(members: readonly Member[]): void {
    this.unroute();
    const laneFor = ({ id }: Member): Lane => ({ seed: hash(Buffer.from(id)), queue: new MessageQueue() });
    const takers = members.filter((member) => !member.isStopped);
    this.#lanes = new Map(takers.map((member) => [member, laneFor(member)]));
  }

  /** Puts back every message that has not been delivered. */
  unroute(): void {
    const parts = [this.#keyless.takeAll()];
    for (const lane of this.#lanes.values()) parts.push(lane.queue.takeAll());
    for (const claim of this.#claims.values()) parts.push(claim.waiting.splice(0));
    const messages = parts.flat().sort((a, b) => a.sequence - b.sequence);
    for (const message of messages) this.#unrouted.push(message);
  }

  peek(member: Member): StoredMessage | undefined {
    const queue = this.#lanes.get(member)?.queue;
    if (!queue) return undefined;
    for (let message; (message = this.#unrouted.shift());) this.#queueFor(message).push(message);
    for (let message; (message = queue.peek());) {
      const claim = this.#claims.get(keyHash(message));
      if (!claim || claim.member === member) break;
      claim.waiting.push(message);
      queue.shift();
    }
    return earlier(queue.peek(), this.#keyless.peek());
  }

  /** Takes the message that `peek` just gave. */
  take(member: Member, message: StoredMessage): void {
    if (message.keySize === undefined) {
      this.#keyless.shift();
      return;
    }
    this.#lanes.get(member)?.queue.shift();
    const key = keyHash(message);
    const claim = this.#claims.get(key);
    if (claim) claim.unsettled++;
    else this.#claims.set(key, { member, unsettled: 1, waiting: [] });
  }

  /** The message's member no longer has it. Gives true if that frees messages for another. */
  settled(message: StoredMessage): boolean {
    if (message.keySize === undefined) return false;
    const key = keyHash(message);
    const claim = this.#claims.get(key) as Claim;
    if (--claim.unsettled > 0) return false;
    this.#claims.delete(key);
    for (const freed of claim.waiting) this.#unrouted.push(freed);
    return claim.waiting.length > 0;
  }

  #queueFor(message: StoredMessage): MessageQueue {
    let owner = this.#keyless;
    if (message.keySize === undefined) return owner;
    const key = keyHash(message);
    let best = -Infinity;
    for (const { seed, queue } of this.#lanes.values()) {
      const score = scramble(key ^ seed);
      if (score <= best) continue;
      best = score;
      owner = queue;
    }
    return owner;
  }
}

function keyHash({ bytes, keySize }: StoredMessage): number {
  return hash(bytes, keySize);
}

/** FNV-1a, scrambled so that keys that differ little end far apart. */
function hash(bytes: Uint8Array, length = bytes.length): number {
  let state = 0x811c9dc5;
  for (let at = 0; at < length; at++) state = Math.imul(state ^ (bytes[at] as number), 0x01000193);
  return scramble(state);
}

function scramble(value: number): number {
  value = Math.imul(value ^ (value >>> 16), 0x85ebca6b);
  value = Math.imul(value ^ (value >>> 13), 0xc2b2ae35);
  return value ^ (value >>> 16);
}
