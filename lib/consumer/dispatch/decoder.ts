// Turns payloads into values with the consumer's schema, and with the writer's where a registry has it.
import type { Codec, Decode } from '../../schema/schema.js';
import type { SchemaDefinition } from '../../seam/schemas.js';
import { backoffDelay } from '../../support/backoff.js';
import { MillraceError, wrapError } from '../../support/errors.js';
import type { Pauses } from '../../support/pauses.js';
import type { Message } from '../message.js';
import type { Origin } from '../state/origin.js';
import type { Reporter } from '../reporter.js';
import type { Envelope } from '../state/envelope.js';

const REGISTRY_BACKOFF = { minDelayMs: 100, maxDelayMs: 10_000 };

/** What a decoder's promise gives when the message is to be decoded again. */
export const NOT_YET = Symbol('not yet');

export class Decoder {
  readonly #codec: Codec;
  readonly #decode: Decode;
  readonly #reporter: Reporter;
  readonly #pauses: Pauses;
  readonly #resolved = new WeakMap<Origin, Map<number | undefined, Decode>>();
  #failures = 0;

  constructor(codec: Codec, decode: Decode, reporter: Reporter, pauses: Pauses) {
    this.#codec = codec;
    this.#decode = decode;
    this.#reporter = reporter;
    this.#pauses = pauses;
  }

  /** May give a promise. */
  decode({ delivery, source }: Envelope, message: Message<unknown>): unknown {
    if (delivery.isTombstone?.()) {
      if (this.#codec.takesTombstones) return null;
      throw new MillraceError(
        'DECODE_FAILED',
        'The message is a tombstone, which has no value. To get null for it, use schema.nullable()',
      );
    }
    const { resolve, definition } = this.#codec;
    const version = resolve && delivery.schemaVersion?.();
    if (!resolve || (version === undefined && definition !== 'any'))
      return this.#decode(message.data, message);
    const decode = this.#resolved.get(source)?.get(version);
    if (decode) return decode(message.data, message);
    return this.#fetch(source, version).then((writer) => {
      if (writer === NOT_YET) return NOT_YET;
      if (!writer && version !== undefined)
        throw new MillraceError('DECODE_FAILED', `The topic has no schema of version ${version}`);
      const known = this.#resolved.get(source) ?? new Map<number | undefined, Decode>();
      this.#resolved.set(source, known.set(version, writer ? resolve(writer) : this.#decode));
      return NOT_YET;
    });
  }

  /** A registry that cannot be reached says nothing against a message, so it is waited for. */
  async #fetch(
    { link }: Origin,
    version: number | undefined,
  ): Promise<SchemaDefinition | undefined | typeof NOT_YET> {
    try {
      const writer = await link.request(async (session) => session.schema?.(version));
      this.#failures = 0;
      return writer;
    } catch (error) {
      if (this.#pauses.isOver) return NOT_YET;
      this.#reporter.warn(wrapError('CONNECTION_FAILED', "Still waiting for the writer's schema", error));
      await this.#pauses.wait(backoffDelay(REGISTRY_BACKOFF, ++this.#failures));
      return NOT_YET;
    }
  }
}
