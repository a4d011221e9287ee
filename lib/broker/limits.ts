// The embedded broker's own limits. docs/limits.md lists them.
const MiB = 1024 * 1024;

/** Limits on how many, and how long. They are passed around so that specs can lower them. */
export const LIMITS = {
  connections: 10_000,
  topics: 10_000,
  /** One for each topic of each durable subscription, and of each non-durable consumer. */
  subscriptions: 100_000,
  messages: 10_000_000,
  /** How long a `dedupId` is remembered, and how many are, over all topics. */
  dedupWindowMs: 2 * 60_000,
  dedupIds: 1_000_000,
  /** For the HTTP upgrade, and as long again from there to `subscribe` or `produce`. */
  handshakeMs: 10_000,
};
export type Limits = Readonly<typeof LIMITS>;

export const DEFAULT_MAX_MESSAGE_BYTES = 5 * MiB;
export const HIGHEST_MAX_MESSAGE_BYTES = 64 * MiB;
export const DEFAULT_MAX_BYTES = 512 * MiB;
/** What a message counts toward `maxBytes` besides its keys, properties and payload. */
export const MESSAGE_OVERHEAD_BYTES = 256;
/** A client's frame may be this much larger than `maxMessageBytes`. */
export const FRAME_ALLOWANCE_BYTES = MiB;
export const MAX_TOKEN_BYTES = 16 * 1024;
/** What a client may send before its token has been accepted. */
export const MAX_HANDSHAKE_BYTES = 64 * 1024;
/** With this much unsent to a client, nothing more is delivered to it. */
export const DELIVERY_BUFFER_BYTES = 256 * 1024;
/** With this much unsent to a client, nothing more is read from it, since each request earns an answer. */
export const ANSWER_BUFFER_BYTES = MiB;
/** A client's `keepAliveMs` is brought within these. */
export const MIN_KEEP_ALIVE_MS = 10;
export const MAX_KEEP_ALIVE_MS = 60 * 60 * 1000;
/** How many pings in a row a client may miss while no other consumer waits for its messages. */
export const PATIENCE_WHEN_ALONE = 8;
/** Each time that a message's consumer is dropped for silence, the next may miss this many times as many pings. */
export const PATIENCE_GROWTH = 4;
export const MAX_PATIENCE = 256;
