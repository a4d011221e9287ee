// Decides which messages the broker keeps.
// - A message is spare while nothing holds it, and only spare ones are evicted, oldest first.
// - Every spare message is in `#spares`. One that was held again stays there until it comes up, and is skipped.
import { MessageQueue } from './message-queue.js';
import type { StoredMessage } from './stored-message.js';

export class Retention {
  readonly #maxBytes: number;
  readonly #maxMessages: number;
  readonly #evict: (message: StoredMessage) => void;
  readonly #spares = new MessageQueue();
  #bytes = 0;
  #messages = 0;
  #heldBytes = 0;
  #heldMessages = 0;

  constructor(maxBytes: number, maxMessages: number, evict: (message: StoredMessage) => void) {
    this.#maxBytes = maxBytes;
    this.#maxMessages = maxMessages;
    this.#evict = evict;
  }

  /** Evicts until one more message of this cost fits. If it never would, evicts nothing and gives false. */
  makeRoom(cost: number): boolean {
    if (this.#heldBytes + cost > this.#maxBytes || this.#heldMessages >= this.#maxMessages) return false;
    while (this.#bytes + cost > this.#maxBytes || this.#messages >= this.#maxMessages) {
      const oldest = this.#spares.shift() as StoredMessage;
      oldest.isListedAsSpare = false;
      if (oldest.holds > 0) continue;
      this.#bytes -= oldest.cost;
      this.#messages--;
      this.#evict(oldest);
    }
    return true;
  }

  /** Counts a new message in, with one hold for the caller to release. */
  admit(message: StoredMessage): void {
    this.#bytes += message.cost;
    this.#messages++;
    this.hold(message);
  }

  /** Lets go of every message, once the broker has closed. */
  clear(): void {
    this.#spares.takeAll();
  }

  hold(message: StoredMessage): void {
    if (message.holds++ > 0) return;
    this.#heldBytes += message.cost;
    this.#heldMessages++;
  }

  release(message: StoredMessage): void {
    if (--message.holds > 0) return;
    this.#heldBytes -= message.cost;
    this.#heldMessages--;
    if (!message.isListedAsSpare) this.#spares.push(message);
    message.isListedAsSpare = true;
  }
}
