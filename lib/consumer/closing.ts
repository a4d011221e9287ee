// The close order. Each step has its own deadline, so the whole ends within `timeoutMs` plus a second,
// whatever the listener or the broker does. Whatever is cut short, the broker delivers again.
import type { Countdown } from '../support/countdown.js';
import { MillraceError, toMillraceError, wrapError } from '../support/errors.js';
import type { Pipeline } from './pipeline.js';
import { byArrival, bySource, type Envelope } from './state/envelope.js';
import { ReceivedMessage } from './state/received-message.js';
import type { CloseResult } from './status.js';

export interface Closing {
  /** The time for work in hand. */
  readonly countdown: Countdown;
  readonly waitForUnsettled: boolean;
  /** The fault that closes the consumer. */
  readonly error?: MillraceError;
  /** If given, the subscription is deleted, and this hears of a failure to. */
  readonly unsubscribeFailed?: (error: MillraceError) => void;
}

// How long after `timeoutMs` each step must be over.
const DEAD_LETTERS_BY_MS = 250;
const ACKS_BY_MS = 500;
const HAND_BACK_BY_MS = 750;
const SOCKET_BY_MS = 850;
const MAX_SOCKET_GRACE_MS = 1000;

export async function closeInOrder(pipeline: Pipeline, closing: Closing): Promise<CloseResult> {
  const { countdown, waitForUnsettled, error } = closing;
  const { inFlight, counters, sources } = pipeline;
  const lostBefore = sources.lostAcksBeforeOutage;

  // 1. Take nothing more.
  pipeline.stop(error);

  // 2. Let the work in hand end.
  const isWorkedOn = ({ isRunning, stage }: Envelope): boolean =>
    isRunning || (waitForUnsettled && stage === 'in-hand');
  const isBeingWritten = ({ stage }: Envelope): boolean => stage === 'dead-lettering';
  await inFlight.until(() => !inFlight.some(isWorkedOn), countdown);
  // A dead letter is a settlement too, so its write may use some of the time of the next step.
  deadLetterLastDeliveries(pipeline);
  await inFlight.until(() => !inFlight.some(isBeingWritten), countdown, DEAD_LETTERS_BY_MS);
  const abandoned = new Set(inFlight.list().filter(isWorkedOn));
  for (const envelope of abandoned) {
    ReceivedMessage.abort(
      envelope.message,
      new MillraceError('CLOSED', 'The consumer closed before this message was finished'),
    );
  }
  const unsettled = pipeline.settler.close();
  void pipeline.workers?.terminate();

  // 3. Get every settlement to the broker.
  const acksEnded = pipeline.acks.shutdown();
  await countdown.allows(Promise.all([acksEnded, pipeline.trials?.close()]), ACKS_BY_MS);

  // 4. Hand back all else, in order.
  const left = unsettled.concat(pipeline.takeWaiting(() => true)).sort(byArrival);
  await handBack(pipeline, left, closing);

  // 5. End the links. That ends the wait of any ack still unconfirmed.
  await pipeline.dispose(Math.min(countdown.leftMs + SOCKET_BY_MS, MAX_SOCKET_GRACE_MS));
  await acksEnded;
  return {
    released: left.filter((envelope) => !abandoned.has(envelope)).length,
    abandoned: abandoned.size,
    unconfirmedAcks: counters.lostAcks - lostBefore,
    ...(error && { error }),
  };
}

/** Handed back, these would never be delivered again. */
function deadLetterLastDeliveries(pipeline: Pipeline): void {
  const { settler, inFlight, deadLetters } = pipeline;
  if (!deadLetters) return;
  const reason = 'Its consumer closed during the last delivery that the broker allows';
  const isLast = ({ isLastDelivery, isStale }: Envelope): boolean => isLastDelivery && !isStale;
  const waiting = pipeline.takeWaiting(isLast).sort(byArrival);
  for (const envelope of inFlight.list())
    if (envelope.isOpen && isLast(envelope)) settler.giveUp(envelope, reason);
  for (const envelope of waiting) settler.reject(envelope, new MillraceError('CLOSED', reason));
}

async function handBack({ sources, reporter }: Pipeline, left: Envelope[], closing: Closing): Promise<void> {
  const { unsubscribeFailed, countdown } = closing;
  const inTime = async (request: Promise<unknown>): Promise<void> => {
    if (!(await countdown.allows(request, HAND_BACK_BY_MS)))
      throw new MillraceError('TIMEOUT', 'The broker did not answer in time');
  };

  if (unsubscribeFailed) {
    try {
      await inTime(sources.request((session) => session.unsubscribe()));
      return;
    } catch (error) {
      unsubscribeFailed(toMillraceError(error, 'CONNECTION_FAILED', 'Could not unsubscribe'));
    }
  }
  const wanted = left.filter(({ settlement }) => settlement === 'wanted');
  const stranded = wanted.filter(({ isLastDelivery }) => isLastDelivery);
  if (stranded[0]) {
    reporter.warn(
      new MillraceError(
        'LIMIT_EXCEEDED',
        `${stranded.length} messages, from ${stranded[0].delivery.id()} on, were on the last delivery that the ` +
          "subscription's max_deliver allows, and will not come again. They are still in the stream",
      ),
    );
  }
  const parts = bySource(wanted);
  const leaving = sources.all
    .filter((source) => source.link.session ?? parts.has(source))
    .map((source) => {
      const deliveries = (parts.get(source) ?? []).map(({ delivery }) => delivery);
      return source.link.request((session) => session.leave(deliveries));
    });
  try {
    await inTime(Promise.allSettled(leaving).then(() => Promise.all(leaving)));
  } catch (error) {
    reporter.warn(
      wrapError('CONNECTION_FAILED', 'Messages were not handed back, and will return later', error),
    );
  }
}
