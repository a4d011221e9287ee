// The close order. Each step has its own deadline, so the whole ends within `timeoutMs` plus a second,
// whatever the listener or the broker does. Whatever is cut short, the broker delivers again.
import type { ConsumerSession } from '../seam/consuming.js';
import { MillraceError, toMillraceError, wrapError } from '../support/errors.js';
import { within } from '../support/promises.js';
import type { Envelope } from './state/envelope.js';
import type { Pipeline } from './pipeline.js';
import { ReceivedMessage } from './state/received-message.js';
import type { CloseResult } from './status.js';

export interface Closing {
  readonly timeoutMs: number;
  readonly waitForUnsettled: boolean;
  /** The fault that closes the consumer. */
  readonly error?: MillraceError;
  /** If given, the subscription is deleted, and this hears of a failure to. */
  readonly unsubscribeFailed?: (error: MillraceError) => void;
}

// How long after `timeoutMs` each step must be over.
const ACKS_BY_MS = 500;
const HAND_BACK_BY_MS = 750;
const SOCKET_BY_MS = 850;
const MAX_SOCKET_GRACE_MS = 1000;

export async function closeInOrder(pipeline: Pipeline, closing: Closing): Promise<CloseResult> {
  const { timeoutMs, waitForUnsettled, error } = closing;
  const { inHand, counters, arrivals } = pipeline.parts;
  const deadline = performance.now() + timeoutMs;
  const timeLeft = (extraMs: number): number => deadline + extraMs - performance.now();
  const lostBefore = pipeline.lostAcksBeforeOutage;

  // 1. Take nothing more.
  pipeline.stop(error);

  // 2. Let the work in hand end.
  const isWorkedOn = ({ running, stage }: Envelope): boolean =>
    running || (waitForUnsettled && stage === 'in-hand');
  const isBeingWritten = ({ stage }: Envelope): boolean => stage === 'dead-lettering';
  await inHand.until(() => !inHand.some(isWorkedOn), timeoutMs);
  // A dead letter is a settlement too, so its write may use some of the time of the next step.
  await inHand.until(() => !inHand.some(isBeingWritten), timeLeft(ACKS_BY_MS / 2));
  const abandoned = new Set(inHand.list().filter(isWorkedOn));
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
  await within(timeLeft(ACKS_BY_MS), Promise.all([acksEnded, pipeline.trials?.close()]), () => undefined);

  // 4. Hand back all else, in order.
  const left = unsettled.concat(pipeline.takeWaiting()).sort((a, b) => a.arrival - b.arrival);
  const wanted = left.filter((envelope) => arrivals.answer(envelope) === 'wanted');
  await handBack(pipeline, wanted, closing, timeLeft(HAND_BACK_BY_MS));

  // 5. Close the socket. That ends the wait of any ack still unconfirmed.
  await pipeline.dispose(Math.min(timeLeft(SOCKET_BY_MS), MAX_SOCKET_GRACE_MS));
  await acksEnded;
  return {
    released: left.filter((envelope) => !abandoned.has(envelope)).length,
    abandoned: abandoned.size,
    unconfirmedAcks: counters.lostAcks - lostBefore,
    ...(error && { error }),
  };
}

async function handBack(
  pipeline: Pipeline,
  left: Envelope[],
  closing: Closing,
  timeoutMs: number,
): Promise<void> {
  const { connection, reporter } = pipeline.parts;
  const { unsubscribeFailed } = closing;
  const deadline = performance.now() + timeoutMs;
  const ask = (request: (session: ConsumerSession) => Promise<void>): Promise<void> =>
    within(deadline - performance.now(), connection.request(request), () => {
      throw new MillraceError('TIMEOUT', 'The broker did not answer in time');
    });

  if (unsubscribeFailed) {
    try {
      await ask((session) => session.unsubscribe());
      return;
    } catch (error) {
      unsubscribeFailed(toMillraceError(error, 'CONNECTION_FAILED', 'Could not unsubscribe'));
    }
  }
  if (!connection.session && left.length === 0) return;
  try {
    await ask((session) => session.leave(left.map(({ delivery }) => delivery)));
  } catch (error) {
    reporter.warn(
      wrapError('CONNECTION_FAILED', 'Messages were not handed back, and will return later', error),
    );
  }
}
