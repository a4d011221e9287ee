import { MillraceError } from '../support/errors.js';
import { brokerName } from '../support/limits.js';
import { fields, integer, optional, orInfinity } from '../support/options.js';
import type { Peer } from './peer.js';

/** Which publishes `failPublishes` fails. */
export interface PublishFailure {
  /** How many messages to fail. Default: all, until `clear()`. */
  count?: number;
  /** Fail only messages for this topic. Default: any. */
  topic?: string;
}

/** Makes the broker misbehave, to test how a consumer or producer copes. */
export interface Faults {
  /** Ends every connection abruptly. Clients reconnect, and unsettled messages are delivered again. */
  dropConnections(): void;
  /**
   * Stops reading from and sending to the current connections, whose sockets stay open until a keep-alive gives up.
   * New connections work.
   */
  stallConnections(): void;
  /** Ends a stall. What was held up arrives, both ways. */
  resumeConnections(): void;
  /** Refuses new connections until `acceptConnections()`. The current ones go on. */
  refuseConnections(): void;
  /** Accepts new connections again. */
  acceptConnections(): void;
  /** Refuses published messages with CONNECTION_FAILED. Replaces an earlier call for the same topic. */
  failPublishes(failure?: PublishFailure): void;
  /** Ends every fault. */
  clear(): void;
}

const checkFailure = fields({
  count: optional(orInfinity(integer(0)), Infinity),
  topic: optional(brokerName),
});

/** The faults in force, and the controls that users get for them. */
export class FaultPlan {
  readonly controls: Faults;
  /** How many publishes are still to fail, for a topic or for any. */
  readonly #failures = new Map<string | undefined, number>();
  #isRefusing = false;

  constructor(peers: ReadonlySet<Peer>) {
    this.controls = {
      dropConnections: () => peers.forEach((peer) => peer.drop()),
      stallConnections: () => peers.forEach((peer) => peer.setStalled(true)),
      resumeConnections: () => peers.forEach((peer) => peer.setStalled(false)),
      refuseConnections: () => void (this.#isRefusing = true),
      acceptConnections: () => void (this.#isRefusing = false),
      failPublishes: (failure) => {
        const { count, topic } = checkFailure(failure, 'failPublishes()');
        this.#failures.set(topic, count);
      },
      clear: () => {
        this.#failures.clear();
        this.controls.acceptConnections();
        this.controls.resumeConnections();
      },
    };
  }

  get isRefusing(): boolean {
    return this.#isRefusing;
  }

  takePublishFailure(topic: string): MillraceError | undefined {
    if (this.#failures.size === 0) return undefined;
    for (const scope of [topic, undefined]) {
      const left = this.#failures.get(scope);
      if (!left) continue;
      this.#failures.set(scope, left - 1);
      return new MillraceError(
        'CONNECTION_FAILED',
        'The broker refused the message, as faults.failPublishes() asked',
      );
    }
    return undefined;
  }
}
