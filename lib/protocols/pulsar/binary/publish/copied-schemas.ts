// A schema version means something only on the topic that gave it. So before a copy of a message is written, as a
// dead letter or in a redrive, its writer's schema is registered on the new topic, and the copy gets that version.
// Messages wait in order meanwhile. A copy whose schema the new topic refuses is still stored, with no version.
import type { Delivery } from '../../../../seam/consuming.js';
import type { Link } from '../../../../seam/link.js';
import type { Outgoing, ProducerSession } from '../../../../seam/publishing.js';
import { toMillraceError, wrapError } from '../../../../support/errors.js';
import { show } from '../../../../support/options.js';
import type { Topic } from '../../names.js';
import type { Attachment } from '../attachment.js';
import { isTransient, Refusal } from '../errors.js';
import { encodeVersion } from '../schemas.js';

export class CopiedSchemas {
  readonly #link: Link;
  readonly #attachment: Attachment;
  readonly #topic: Topic;
  readonly #versions = new Map<string, Uint8Array | undefined>();
  #waiting: Outgoing[] = [];

  constructor(link: Link, attachment: Attachment, topic: Topic) {
    this.#link = link;
    this.#attachment = attachment;
    this.#topic = topic;
  }

  versionFor(origin: Delivery): Uint8Array | undefined {
    return this.#versions.get(keyOf(origin));
  }

  /** A session that passes messages on once `versionFor` knows of them all. */
  ahead(session: ProducerSession): ProducerSession {
    return {
      send: (messages) => {
        const isFirst = this.#waiting.length === 0;
        if (isFirst && !this.#firstUnknown(messages)) {
          session.send(messages);
          return;
        }
        this.#waiting = this.#waiting.concat(messages);
        if (isFirst) void this.#sendOnceKnown(session);
      },
    };
  }

  #firstUnknown(messages: readonly Outgoing[]): Delivery | undefined {
    return messages.find(
      ({ origin }) => origin?.schemaVersion?.() !== undefined && !this.#versions.has(keyOf(origin)),
    )?.origin;
  }

  async #sendOnceKnown(session: ProducerSession): Promise<void> {
    try {
      for (let origin; (origin = this.#firstUnknown(this.#waiting));) {
        this.#versions.set(keyOf(origin), await this.#register(origin));
      }
      // Once the link has ended, these messages belong to the next session.
      if (this.#attachment.isOpen) session.send(this.#waiting.splice(0).filter(({ isPending }) => isPending));
    } catch (error) {
      this.#link.fail(toMillraceError(error, 'CONNECTION_FAILED', 'Could not copy a schema'));
    }
  }

  async #register(origin: Delivery): Promise<Uint8Array | undefined> {
    const what = `to copy a schema of ${show(origin.topic())} to ${show(this.#topic.name)}`;
    const wanted = { topic: origin.topic(), schemaVersion: encodeVersion(origin.schemaVersion?.() ?? 0) };
    try {
      const { schema } = await this.#attachment.request('schema', wanted, what);
      const added =
        schema &&
        (await this.#attachment.request('addSchema', { topic: this.#topic.fullName, schema }, what));
      return added?.schemaVersion;
    } catch (error) {
      if (!(error instanceof Refusal) || isTransient(error)) throw error;
      this.#link.warn(wrapError(error.code, 'Messages are copied without their schema version', error));
      return undefined;
    }
  }
}

function keyOf(origin: Delivery): string {
  return `${String(origin.schemaVersion?.())} ${origin.topic()}`;
}
