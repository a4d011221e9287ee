import type { SeekTarget } from '../../../seam/consuming.js';
import { invalid } from '../../../support/options.js';
import { call, deleteConsumer, type StreamInfo } from '../api.js';
import { createCursor } from './cursor.js';
import { unsupported } from './feed.js';
import type { NatsSocket } from '../nats/connection.js';

/** The server keeps a time as 64 bits of nanoseconds, which run out in the year 2262. */
const LAST_TIME_MS = 9e12;

/** The stream sequence at which a seek's target lies. */
export async function sequenceOf(
  target: SeekTarget,
  socket: NatsSocket,
  stream: StreamInfo,
): Promise<number> {
  const { name, retention } = stream.config;
  if (retention !== 'limits') {
    throw unsupported(`The stream ${name} deletes what is acked, so seek needs one with limits retention`);
  }
  if (target === 'Earliest') return 1;
  if (target === 'Latest') return (await call<StreamInfo>(socket, `STREAM.INFO.${name}`)).state.last_seq + 1;
  if (target instanceof Date) {
    // Only a consumer can be asked on every release, so one is made to start there.
    const time = new Date(Math.min(Math.max(target.getTime(), 1), LAST_TIME_MS));
    const cursor = await createCursor(socket, stream, {
      deliver_policy: 'by_start_time',
      opt_start_time: time,
    });
    await deleteConsumer(socket, name, cursor.name);
    return cursor.delivered.stream_seq + 1;
  }
  const [, streamName, sequence] = /^(.+):([1-9]\d{0,14})$/.exec(target.messageId) ?? [];
  if (streamName === name) return Number(sequence);
  throw invalid('messageId', `the id of a message in the stream ${name}`, target.messageId);
}
