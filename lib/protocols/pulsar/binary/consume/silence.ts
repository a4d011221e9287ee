// The broker never says why it has stopped sending, so a consumer that has had messages and then gets none asks.
// - On Shared and KeyShared the reason may be too many unacked messages.
// - The consumer itself stops asking while its nacks fill the window.
// - An entry that was damaged on the way may have cost more permits than it seemed to.
import type { DeliverySink, Withholding } from '../../../../seam/consuming.js';
import type { Link } from '../../../../seam/link.js';
import { MillraceError } from '../../../../support/errors.js';
import type { BrokerConsumer } from './broker-consumer.js';
import type { Feed } from './feed.js';

const CHECK_EVERY_MS = 2000;

/** The watch rests once the silence is explained. Gives the function that rouses it. */
export function watchSilence(
  link: Link,
  sink: Pick<DeliverySink, 'withheld'>,
  consumer: BrokerConsumer,
  currentFeed: () => Feed | undefined,
): () => void {
  let lastActivity = 0;
  let isExplained = true;
  let isRunning = false;
  let wasRoused = false;

  async function check(): Promise<void> {
    wasRoused = false;
    const feed = currentFeed();
    const activity = feed?.hasReceived ? feed.activity : 0;
    if (activity !== lastActivity) {
      lastActivity = activity;
      isExplained = activity === 0;
      sink.withheld(undefined);
      return;
    }
    if (feed?.isFullOfNacks) {
      isExplained = false;
      sink.withheld(fullOfNacks());
      return;
    }
    if (isExplained || !feed) return;
    const {
      blockedOnUnackedMessages: isBlocked,
      unackedMessages = 0,
      availablePermits,
    } = await consumer.stats();
    if (feed.activity !== activity) return;
    sink.withheld(isBlocked ? unackedLimit(unackedMessages) : undefined);
    // While it is blocked, the broker sets its permits aside.
    if (!isBlocked && availablePermits !== undefined) feed.correctPermits(availablePermits);
    isExplained = !isBlocked;
  }

  function checkLater(): void {
    isRunning = wasRoused || !isExplained;
    if (!isRunning) return;
    // A failure means that a seek or a close overtook the question, or else it shows in the acks too.
    link.after(Math.min(link.keepAliveMs, CHECK_EVERY_MS), () => void check().then(checkLater, checkLater));
  }

  return () => {
    wasRoused = true;
    if (!isRunning) checkLater();
  };
}

function fullOfNacks(): Withholding {
  const reason = new MillraceError(
    'LIMIT_EXCEEDED',
    'Nacked messages of batches wait in this consumer and fill receiverQueueBytes, so it asks for no others. ' +
      'Raise that, or shorten nackDelayMs',
  );
  return { reason, isDeliberate: false };
}

function unackedLimit(unacked: number): Withholding {
  const reason = new MillraceError(
    'LIMIT_EXCEEDED',
    `Pulsar sends this consumer nothing more, because its ${unacked} unacked messages reach ` +
      'maxUnackedMessagesPerConsumer. Nacks that wait out their delay count. Shorten nackDelayMs, or raise the limit',
  );
  return { reason, isDeliberate: false };
}
