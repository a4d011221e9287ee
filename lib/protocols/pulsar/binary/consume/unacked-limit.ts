// On Shared and KeyShared the broker stops in silence once a consumer has too many unacked messages.
// So a consumer that has some, and has been sent nothing for a while, asks whether that is why.
import type { DeliverySink } from '../../../../seam/consuming.js';
import type { Link } from '../../../../seam/link.js';
import { MillraceError } from '../../../../support/errors.js';
import type { BrokerConsumer } from './broker-consumer.js';
import type { Feed } from './feed.js';

const CHECK_EVERY_MS = 2000;

export function watchUnackedLimit(
  link: Link,
  sink: Pick<DeliverySink, 'withheld'>,
  consumer: BrokerConsumer,
  currentFeed: () => Feed | undefined,
): void {
  let entriesReceived = 0;

  async function unackedAtLimit(): Promise<number | undefined> {
    const feed = currentFeed();
    const wasQuiet = feed?.entriesReceived === entriesReceived;
    entriesReceived = feed?.entriesReceived ?? 0;
    if (!wasQuiet || !feed.hasUnacked) return undefined;
    const { blockedOnUnackedMessages, unackedMessages = 0 } = await consumer.stats();
    return blockedOnUnackedMessages ? unackedMessages : undefined;
  }

  function check(): void {
    unackedAtLimit()
      .then((count) =>
        sink.withheld(count === undefined ? undefined : { reason: reason(count), isDeliberate: false }),
      )
      // A seek or a close has overtaken the question. Any other fault shows in the acks.
      .catch(() => undefined)
      .finally(checkLater);
  }

  function checkLater(): void {
    link.after(Math.min(link.keepAliveMs, CHECK_EVERY_MS), check);
  }

  checkLater();
}

function reason(unacked: number): MillraceError {
  return new MillraceError(
    'LIMIT_EXCEEDED',
    `Pulsar sends this consumer nothing more, because its ${unacked} unacked messages reach ` +
      'maxUnackedMessagesPerConsumer. Nacks that wait out their delay count. Shorten nackDelayMs, or raise the limit',
  );
}
