import type { Outgoing } from '../../../seam/publishing.js';
import { OWN_ID_PREFIX } from '../headers.js';
import { randomName } from '../nats/server.js';

/** What a producer remembers from one link to the next. */
export class SendHistory {
  /** Once a stream has confirmed a message, its silence is taken for an outage. */
  wasConfirmed = false;
  hasWarnedOfLateRepeat = false;
  hasMetOverload = false;
  readonly #prefix = `${OWN_ID_PREFIX}${randomName()}-`;

  /** The same each time that the message is sent, so that the stream stores it once. */
  idOf({ serial }: Outgoing): string {
    return this.#prefix + serial.toString(36);
  }
}
