import type { ConsumerSession, Delivery } from '../../seam/consuming.js';
import type { Reconnector } from '../../transport/reconnector.js';
import type { SourceHistory } from './source-history.js';

/** The source that a message came from, as the stages after the queue see it. */
export interface Origin {
  readonly link: Reconnector<ConsumerSession>;
  readonly history: SourceHistory;
  isPastEnd(delivery: Delivery): boolean;
}
