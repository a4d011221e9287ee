// `hasNext` answers at once, where the add-on stops the whole process to ask the broker. So the broker is asked
// beforehand, whenever the answer could change in a way that the program would notice: after opening and seeking,
// when a read empties the queue, and when this process has sent to the topic.
import type { Consumer as CoreConsumer } from '../consumer/consumer.js';
import { within } from '../support/promises.js';

const BRIEF_WAIT_MS = 1000;

export class Lookahead {
  /** The open ones, by topic. A partition counts as its whole topic. */
  static readonly #byTopic = new Map<string, Set<Lookahead>>();

  readonly #core: CoreConsumer;
  /** Counts what is yet to arrive, and bears with an outage. */
  readonly #count: () => Promise<number>;
  #isInUse = false;
  #answer: { hasMore: boolean } | { error: unknown } = { hasMore: false };
  #asking: Promise<void> = Promise.resolve();
  /** The question that has yet to go out, which later callers can share. */
  #next: Promise<void> | undefined;

  constructor(core: CoreConsumer, topic: string, count: () => Promise<number>) {
    const peers = Lookahead.#byTopic.get(topic) ?? new Set();
    this.#count = count;
    this.#core = core;
    Lookahead.#byTopic.set(topic, peers.add(this));
    core.on('state', (state) => {
      if (state === 'ready') void this.refresh();
      if (state === 'closing' && peers.delete(this) && peers.size === 0) Lookahead.#byTopic.delete(topic);
    });
  }

  /** Resolves once the topic's readers know of what has just been stored. Gives nothing if it has none. */
  static afterSend(topic: string): Promise<unknown> | undefined {
    const peers = Lookahead.#byTopic.get(topic);
    return peers && Promise.all(Array.from(peers, async (peer) => briefly(peer.refresh())));
  }

  /** Throws if the broker could not be asked. */
  get hasNext(): boolean {
    this.#isInUse = true;
    if (this.#hasQueued) return true;
    if ('error' in this.#answer) throw this.#answer.error;
    return this.#answer.hasMore;
  }

  /** Resolves once `hasNext` is at least as fresh as this call. Never rejects. */
  refresh(): Promise<void> | undefined {
    if (this.#hasQueued) return undefined;
    this.#next ??= this.#asking = this.#asking.then(() => this.#ask());
    return this.#next;
  }

  /** An outage holds back the message that was read only if the program goes by `hasNext`. */
  afterRead(): Promise<void> | undefined {
    return this.#isInUse ? this.refresh() : briefly(this.refresh());
  }

  get #hasQueued(): boolean {
    return this.#core.stats().queued > 0;
  }

  async #ask(): Promise<void> {
    this.#next = undefined;
    try {
      this.#answer = { hasMore: (await this.#count()) > 0 };
    } catch (error) {
      this.#answer = { error };
    }
  }
}

function briefly(refreshed: Promise<void> | undefined): Promise<void> | undefined {
  return refreshed && within(BRIEF_WAIT_MS, refreshed, () => undefined);
}
