// Works out how to reach a seek target, and refuses one that cannot be reached before the consumer is disturbed.
import type { SeekTarget } from '../../../seam/consuming.js';
import { MillraceError } from '../../../support/errors.js';
import { invalid } from '../../../support/options.js';
import type { Admin } from '../admin.js';
import { type Position, positionOf } from '../message-id.js';
import type { Topic } from '../names.js';

export interface SeekPlan {
  /** Call while no socket is open. */
  moveCursors(): Promise<void>;
  /** Where to start when dialling again. It counts only for a cursor that does not exist then. */
  readonly position: 'Earliest' | 'Latest';
}

export async function planSeek(
  admin: Admin,
  topics: readonly Topic[],
  durableName: string | undefined,
  target: SeekTarget,
): Promise<SeekPlan> {
  if (durableName === undefined) return planNewCursor(admin, target);
  const to = destinationOf(target);
  const partitionCounts = await Promise.all(topics.map((topic) => admin.partitionCount(topic)));
  if (typeof to === 'object' && (topics.length > 1 || partitionCounts[0] !== 0)) {
    throw new MillraceError(
      'UNSUPPORTED',
      'A message id is a place in one partition of one topic. To move several, seek to new Date(message.publishTime)',
    );
  }
  return {
    position: 'Earliest',
    async moveCursors() {
      for (const topic of topics) await admin.moveCursor(topic, durableName, to);
    },
  };
}

/** A non-durable cursor ends with its socket, and a new one can start at either end only. */
async function planNewCursor(admin: Admin, target: SeekTarget): Promise<SeekPlan> {
  if (target === 'Latest' || (target === 'Earliest' && !(await admin.ignoresInitialPosition()))) {
    return { position: target, moveCursors: () => Promise.resolve() };
  }
  throw new MillraceError(
    'UNSUPPORTED',
    "A non-durable consumer on Pulsar can seek only to 'Latest' and, since 4.0, 'Earliest'. Use a durable subscription",
  );
}

function destinationOf(target: SeekTarget): number | Position | 'Latest' {
  if (typeof target === 'string') return target === 'Earliest' ? 0 : target;
  if (target instanceof Date) return Math.max(0, target.getTime());
  const position = positionOf(target.messageId);
  if (!position) throw invalid('messageId', 'the id of a Pulsar message', target.messageId);
  return position;
}
