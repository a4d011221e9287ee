// Notices what breaks a KeyShared subscription's order, as far as the WebSocket API shows it. Each is told once.
import type { Link } from '../../../seam/link.js';
import { MillraceError } from '../../../support/errors.js';
import { show } from '../../../support/options.js';
import { isAfter } from '../admin.js';
import type { PulsarDelivery } from './delivery.js';

const MIXED_BATCH =
  "batches several keys together. KeyShared gives a whole batch to its first key's consumer, so one key can run on " +
  'two consumers. Give that producer key-based batching, or turn its batching off';
const NO_KEY =
  'sends messages with no key. If they have an ordering key, the WebSocket API hides it, so they can run out of ' +
  'order. Set key as well, or consume over pulsar://';

export class KeyWatch {
  readonly #told = new Set<string>();
  #previous: PulsarDelivery | undefined;

  check(delivery: PulsarDelivery, link: Link): void {
    const previous = this.#previous;
    this.#previous = delivery;
    if (delivery.key() === undefined) this.#tell(NO_KEY, delivery, link);
    if (!previous || previous.key() === delivery.key() || this.#told.has(MIXED_BATCH)) return;
    // A batch's members arrive together and share a publish time, which is cheaper to compare than an id.
    if (previous.publishTime() !== delivery.publishTime()) return;
    const [a, b] = [previous.position(), delivery.position()];
    if (!isAfter(a, b) && !isAfter(b, a)) this.#tell(MIXED_BATCH, delivery, link);
  }

  #tell(fault: string, delivery: PulsarDelivery, link: Link): void {
    if (this.#told.has(fault)) return;
    this.#told.add(fault);
    link.warn(new MillraceError('UNSUPPORTED', `A producer to ${show(delivery.topic())} ${fault}`));
  }
}
