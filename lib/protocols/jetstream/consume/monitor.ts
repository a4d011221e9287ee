// Keeps track of what has become of a JetStream consumer on the server.
// - An ack names only a sequence, so it would settle another message of a durable that was made anew. An open pull is
//   told of a deletion. So the durable is trusted only while pulls have stood without a break since it was last seen.
// - While it polls, no pull is sent.
import type { DeliverySink, Withholding } from '../../../seam/consuming.js';
import { MillraceError, toMillraceError } from '../../../support/errors.js';
import { type Deferred, deferred } from '../../../support/promises.js';
import type { Api, ConsumerInfo } from '../api.js';
import type { Feed } from './feed.js';
import { lacksPin } from './pull-request.js';

export interface MonitorOwner extends Pick<DeliverySink, 'withheld'> {
  /** Whether it has messages that count against `max_ack_pending`. */
  readonly isHolding: boolean;
  /** A check has renewed `feed.info`. */
  checked(): void;
}

const POLL_MS = 500;
/** A consumer that is changing servers can look deleted for a moment. */
const POLLS_UNTIL_MISSING = 3;
/** Too short a break for a stream and a durable to be replaced and consumed from. */
const HARMLESS_BREAK_MS = 20;
/** How often an idle consumer is looked at if it has messages, and otherwise. */
const IDLE_CHECK_MS = { suspect: 1000, empty: 25_000 };

export class Monitor {
  readonly #api: Api;
  readonly #feed: Feed;
  readonly #owner: MonitorOwner;
  #stopPolling: (() => void) | undefined;
  #timesMissing = 0;
  #hasWarned = false;
  #isTrusted = true;
  /** Missing while a pull is open. */
  #unwatchedSince: number | undefined = performance.now();
  #confirmation: Promise<void> | undefined;
  #reappearance: Deferred<void> | undefined;
  #idleCheckedAt = -Infinity;
  #hasDelivered = false;
  #isWithheld = false;

  constructor(api: Api, feed: Feed, owner: MonitorOwner) {
    this.#api = api;
    this.#feed = feed;
    this.#owner = owner;
    if (this.#isStandby) this.poll();
  }

  get isPolling(): boolean {
    return this.#stopPolling !== undefined;
  }

  /** Whether the consumer is surely still the one that made the deliveries. */
  get isTrusted(): boolean {
    const since = this.#unwatchedSince;
    return this.#isTrusted && (since === undefined || performance.now() - since <= HARMLESS_BREAK_MS);
  }

  pullsOpen(count: number): void {
    this.#isTrusted = this.isTrusted;
    this.#unwatchedSince = count > 0 ? undefined : performance.now();
  }

  delivered(): void {
    this.#hasWarned = false;
    this.#hasDelivered = true;
    if (this.#isWithheld) this.#report(undefined);
  }

  /** A pull has waited for a while, and got nothing. */
  heardIdle(): void {
    const { num_pending, num_ack_pending } = this.#feed.info;
    const isSuspect = this.#hasDelivered || this.#isWithheld || num_pending + num_ack_pending > 0;
    const now = performance.now();
    this.#hasWarned = false;
    if (lacksPin(this.#feed) || now - this.#idleCheckedAt < IDLE_CHECK_MS[isSuspect ? 'suspect' : 'empty'])
      return;
    this.#idleCheckedAt = now;
    this.#hasDelivered = false;
    this.check((info) => {
      if (!this.#hasDelivered) this.#report(withholdingOf(info, this.#owner.isHolding));
    });
  }

  /** Renews `feed.info`, or gives undefined if the consumer is missing. Ends the link if it was replaced. */
  async look(): Promise<ConsumerInfo | undefined> {
    const feed = this.#feed;
    const { name } = feed.info;
    const info = await this.#api.findConsumer(feed.stream, name);
    if (name !== feed.info.name) return feed.info;
    if (!info) {
      feed.incarnation?.heardOfDeletion();
      this.poll();
      return undefined;
    }
    if (feed.incarnation?.isReplacedBy(info, this.#api.connection)) {
      const error = new MillraceError('CONNECTION_FAILED', `The durable ${name} was replaced`);
      this.#api.link.fail(error);
      throw error;
    }
    this.#isTrusted = true;
    this.#unwatchedSince &&= performance.now();
    this.#timesMissing = 0;
    this.#reappearance?.resolve();
    this.#reappearance = undefined;
    return (feed.info = info);
  }

  /** Resolves once the consumer has been seen to be the same. If it is gone or replaced, the link ends instead. */
  confirm(): Promise<void> {
    return (this.#confirmation ??= this.look()
      .then((info) => (info ? undefined : (this.#reappearance ??= deferred()).promise))
      .finally(() => (this.#confirmation = undefined)));
  }

  /** Like `look`, for a caller that waits for nothing. A failure is warned of. */
  check(found?: (info: ConsumerInfo) => void, missing?: () => void): void {
    this.look()
      .then((info) => {
        if (!info) return missing?.();
        found?.(info);
        this.#owner.checked();
      })
      .catch((error: unknown) =>
        this.#warn(toMillraceError(error, 'PROTOCOL_ERROR', 'Could not inspect the consumer')),
      );
  }

  /** Holds pulls back until the consumer has been seen, and is ready to serve this client. */
  poll(): void {
    this.#isTrusted = false;
    this.#stopPolling ??= this.#api.link.after(POLL_MS, () => {
      this.#stopPolling = undefined;
      this.poll();
      this.check(this.#stopPollingIfReady, this.#countAsMissing);
    });
  }

  warnOfPull(what: string): void {
    this.#warn(
      new MillraceError('CONNECTION_FAILED', `A pull from ${this.#feed.info.name} ${what}; trying again`),
    );
  }

  /** A standby keeps no pull waiting: each would make the server shuffle the messages that are handed back. */
  get #isStandby(): boolean {
    const { priority_groups, num_pending, num_ack_pending } = this.#feed.info;
    return (
      lacksPin(this.#feed) &&
      (Boolean(priority_groups?.[0]?.pinned_client_id) || num_pending + num_ack_pending === 0)
    );
  }

  readonly #stopPollingIfReady = (): void => {
    // Nothing is withheld from a consumer whose turn it is not.
    if (lacksPin(this.#feed)) this.#report(undefined);
    if (this.#isStandby) return;
    this.#stopPolling?.();
    this.#stopPolling = undefined;
  };

  readonly #countAsMissing = (): void => {
    if (++this.#timesMissing >= POLLS_UNTIL_MISSING) this.#api.link.fail(this.#feed.missing());
  };

  #report(withholding: Withholding | undefined): void {
    if (withholding ?? this.#isWithheld) this.#owner.withheld(withholding);
    this.#isWithheld = withholding !== undefined;
  }

  /** Once, until the consumer is heard from again. */
  #warn(error: MillraceError): void {
    if (!this.#hasWarned) this.#api.link.warn(error);
    this.#hasWarned = true;
  }
}

/** A consumer that holds messages makes room itself by settling them. */
function withholdingOf(info: ConsumerInfo, isHolding: boolean): Withholding | undefined {
  const { name, paused, num_pending, num_ack_pending, config } = info;
  if (paused) {
    const reason = new MillraceError('INVALID_STATE', `The durable ${name} is paused on the server`);
    return { reason, isDeliberate: true };
  }
  const { max_ack_pending = -1 } = config;
  if (isHolding || num_pending === 0 || max_ack_pending <= 0 || num_ack_pending < max_ack_pending)
    return undefined;
  const reason = new MillraceError(
    'LIMIT_EXCEEDED',
    `The durable ${name} withholds ${num_pending} messages, because its max_ack_pending (${max_ack_pending}) is ` +
      "used up by others that wait out a nack's delay or that another consumer holds. Raise that limit, or shorten " +
      'the delay',
  );
  return { reason, isDeliberate: false };
}
