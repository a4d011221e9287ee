import type { MillraceError } from '../support/errors.js';
import type { Link } from './link.js';

export interface PublicationSpec {
  readonly topic: string;
  /** For dead letters: `open` makes sure that messages are kept though nobody has subscribed, or fails. */
  readonly retained: boolean;
}

/** A message on its way to the broker. Its text is well-formed, and otherwise unchecked. */
export interface Outgoing {
  readonly data: Uint8Array;
  readonly key: string | undefined;
  readonly properties: Readonly<Record<string, string>> | undefined;
  /** Whole epoch milliseconds. */
  readonly eventTime: number | undefined;
  /** The broker has stored it. */
  stored(id: string): void;
  /** It fails alone. Mark the error `permanent` if this message can never be stored, as when it is too large. */
  refused(error: MillraceError): void;
}

export interface ProducerSession {
  /**
   * Sends in order, in frames of bounded size, and in time answers each message. The core times out those that
   * get no answer, and gives the next session those that a lost link left unanswered.
   */
  send(messages: readonly Outgoing[]): void;
}

/** A protocol's side of one producer. It outlives links. */
export interface Publication {
  /** Resolves once ready to send. A rejection ends the link. */
  open(link: Link): Promise<ProducerSession>;
}
