import type { Subscription, SubscriptionSpec } from './consuming.js';
import type { Publication, PublicationSpec } from './publishing.js';

/** A broker's language, as `pulsar()` and `jetstream()` give it. Its other members are not public. */
export interface Protocol {
  /** Which broker this speaks to. */
  readonly name: 'native' | 'pulsar' | 'jetstream';
  /**
   * Does no I/O. Throws INVALID_OPTION or UNSUPPORTED for what the broker can never do.
   * @internal
   */
  subscription(spec: SubscriptionSpec): Subscription;
  /**
   * Does no I/O. Throws INVALID_OPTION for a topic that the broker cannot have.
   * @internal
   */
  publication(spec: PublicationSpec): Publication;
  /**
   * Whether a topic stands for many. Missing where none can.
   * @internal
   */
  isWildcard?(topic: string): boolean;
}
