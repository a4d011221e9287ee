// Hands messages to consumers once a turn of the event loop, so that a turn's publishes and credit share frames.
// A turn sends each consumer at most one frame, so a long backlog cannot keep the broker from its other clients.
import { platform } from '#platform';
import type { Member } from './member.js';

export class Dispatcher {
  #woken = new Set<readonly Member[]>();
  #deliveries = 0;

  /** These members may have something to take. Waking the same array again in a turn costs nothing more. */
  wake(members: readonly Member[]): void {
    if (members.length === 0) return;
    if (this.#woken.size === 0) platform.nextTurn(() => this.#dispatch());
    this.#woken.add(members);
  }

  #dispatch(): void {
    const members = [...new Set([...this.#woken].flat())].sort((a, b) => a.servedAt - b.servedAt);
    this.#woken = new Set();

    // One message each, round after round, starting with whoever has waited longest.
    const taking = [...members];
    for (let left = taking.length; left > 0;) {
      const round = left;
      left = 0;
      for (let at = 0; at < round; at++) {
        const member = taking[at] as Member;
        if (!member.takeOne()) continue;
        member.servedAt = ++this.#deliveries;
        taking[left++] = member;
      }
    }
    this.wake(members.filter((member) => member.sendTaken()));
  }
}
