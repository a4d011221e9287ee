// How much the next pull may ask for. A pull ends early when a message does not fit in its `max_bytes`, and may
// then never get that message. So one that may not fit is asked for alone, with no byte limit.
import type { ConsumerConfig } from '../api.js';
import type { NatsSocket } from '../nats/connection.js';

export interface Credit {
  messages: number;
  bytes: number;
}

export interface PullSize extends Credit {
  readonly maxBytes: number | undefined;
  /** It may be opened only while fewer pulls than this are open. */
  readonly maxOpen: number;
}

const MAX_OPEN_PULLS = 4;
/** Room for a message's subject and ack subject, which count against `max_bytes`. */
const MAX_OVERHEAD = 4096;
/** Room for the numbers in an ack subject to grow. */
const COST_MARGIN = 16;

export function largestCost({ maxPayload }: NatsSocket): number {
  return maxPayload + MAX_OVERHEAD;
}

/** `windowBytes` is this consumer's part of the window, and `nextCost` what a message is expected to count. */
export function sizePull(
  available: Credit,
  windowBytes: number,
  nextCost: number,
  { ack_policy, max_batch = Infinity, max_bytes = Infinity, max_waiting = Infinity }: ConsumerConfig,
  socket: NatsSocket,
): PullSize {
  const largest = largestCost(socket);
  const fullBytes = Math.min(windowBytes, Math.max(windowBytes / MAX_OPEN_PULLS, largest), max_bytes);
  const bytes = Math.ceil(Math.min(available.bytes, fullBytes));
  const fitting = Math.floor(bytes / (nextCost + COST_MARGIN));
  // NATS 2.9 puts off a redelivery that does not fit by a whole lease, so there every pull must fit any one.
  const isSingle = fitting < 1 || (bytes < largest && ack_policy !== 'none' && !socket.isAtLeast(2, 10));
  return {
    messages: Math.min(available.messages, max_batch, isSingle ? 1 : fitting),
    bytes,
    maxBytes: isSingle ? undefined : bytes,
    maxOpen: isSingle || bytes < fullBytes ? 1 : Math.min(MAX_OPEN_PULLS, max_waiting),
  };
}
