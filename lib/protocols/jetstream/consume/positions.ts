// Places in a stream, for `initialPosition` and `seek`.
import type { SeekTarget } from '../../../seam/consuming.js';
import { invalid } from '../../../support/options.js';
import { type Api, type ConsumerInfo, NANOS_PER_MS, type StreamInfo, unsupported } from '../api.js';
import { randomName } from '../nats/server.js';
import type { Stream } from '../streams.js';

/** The server keeps a time as 64 bits of nanoseconds, which run out in the year 2262. */
const LAST_TIME_MS = 9e12;
const CURSOR_LINGER_MS = 60_000;

export function isMessageId(target: SeekTarget): target is { readonly messageId: string } {
  return typeof target === 'object' && 'messageId' in target;
}

export function startingAt(sequence: number): object {
  return { deliver_policy: 'by_start_sequence', opt_start_seq: sequence };
}

/** The fields that make a new consumer start at `target`. */
export function startFields(target: SeekTarget, { name, info }: Stream): object {
  if (target === 'Earliest') return {};
  // Unlike the policy `new`, a start sequence lets a durable seek later.
  if (target === 'Latest') return info ? startingAt(info.state.last_seq + 1) : { deliver_policy: 'new' };
  if (isMessageId(target)) return startingAt(sequenceIn(name, target.messageId));
  const time = new Date(Math.min(Math.max(target.getTime(), 1), LAST_TIME_MS));
  return { deliver_policy: 'by_start_time', opt_start_time: time };
}

/** The stream sequence at which a seek's target lies. */
export async function sequenceOf(target: SeekTarget, api: Api, name: string): Promise<number> {
  const info = await api.streamInfo(name);
  if (info.config.retention !== 'limits') {
    throw unsupported(`The stream ${name} deletes what is acked, so seek needs one with limits retention`);
  }
  if (target === 'Earliest') return 1;
  if (target === 'Latest') return info.state.last_seq + 1;
  if (isMessageId(target)) return sequenceIn(name, target.messageId);
  // Only a consumer can be asked on every release, so one is made to start there.
  const cursor = await createCursor(api, { name, info }, startFields(target, { name, info }));
  await api.deleteConsumer(name, cursor.name);
  return cursor.delivered.stream_seq + 1;
}

/** A private consumer that takes no acks. The server removes one that is left behind. */
export function createCursor(api: Api, { name, info }: Stream, fields: object): Promise<ConsumerInfo> {
  return api.createConsumer(name, `millrace-${randomName()}`, {
    ack_policy: 'none',
    mem_storage: true,
    inactive_threshold: lifeWithinLimits(CURSOR_LINGER_MS, info),
    // Under other retention, a consumer must have as many replicas as its stream.
    ...(info?.config.retention === 'limits' && { num_replicas: 1 }),
    ...fields,
  });
}

/** An `inactive_threshold` that the stream allows. */
export function lifeWithinLimits(lifeMs: number, info: StreamInfo | undefined): number {
  return Math.min(lifeMs * NANOS_PER_MS, info?.config.consumer_limits?.inactive_threshold || Infinity);
}

function sequenceIn(stream: string, messageId: string): number {
  const [, name, sequence] = /^(.+):([1-9]\d{0,14})$/.exec(messageId) ?? [];
  if (name === stream) return Number(sequence);
  throw invalid('messageId', `the id of a message in the stream ${stream}`, messageId);
}
