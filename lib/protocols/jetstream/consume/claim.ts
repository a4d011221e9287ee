import type { Link } from '../../../seam/link.js';
import { NANOS_PER_MS } from '../api.js';
import type { Feed } from './feed.js';

const MAX_RENEWAL_MS = 60_000;

/** Only pulls keep a pin, or a consumer that expires. So when none has been sent for a while, this asks for one. */
export class Claim {
  readonly #link: Link;
  readonly #feed: Feed;
  readonly #renew: () => void;
  #cancel: (() => void) | undefined;

  constructor(link: Link, feed: Feed, renew: () => void) {
    this.#link = link;
    this.#feed = feed;
    this.#renew = renew;
    this.renewLater();
  }

  renewLater(): void {
    const { inactive_threshold, priority_timeout } = this.#feed.info.config;
    const claimMs = Math.min(inactive_threshold || Infinity, priority_timeout || Infinity) / NANOS_PER_MS;
    if (claimMs === Infinity) return;
    this.stop();
    this.#cancel = this.#link.after(Math.min(claimMs / 4, MAX_RENEWAL_MS), () => {
      this.renewLater();
      this.#renew();
    });
  }

  stop(): void {
    this.#cancel?.();
  }
}
