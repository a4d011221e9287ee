// What a consumer and a reader have in common. Both pull from Millrace's consumer, even for a listener, since the
// add-on's listener settles nothing, keeps no key waiting and may await its own consumer's close.
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Consumer as CoreConsumer } from '../consumer/consumer.js';
import type { Message as CoreMessage } from '../consumer/message.js';
import type { SubscribeOptions } from '../consumer/subscribe-options.js';
import { isRefusal } from '../protocols/pulsar/binary/errors.js';
import type { Topic } from '../protocols/pulsar/names.js';
import type { SeekTarget } from '../seam/consuming.js';
import { describeError, MillraceError } from '../support/errors.js';
import { MAX_DELAY_MS } from '../support/options.js';
import { isThenable } from '../support/promises.js';
import type { Connector } from './connector.js';
import { idOf, MessageId, positionAfter } from './message-id.js';
import { holdProcess, releaseProcess } from './process-hold.js';
import { alreadyClosed, command, Fault } from './results.js';

const LAST_DATE = 8.64e15;

export class Inbox {
  readonly core: CoreConsumer;
  readonly #connector: Connector;
  /** For the log, as in "a reader on orders". */
  readonly #title: string;
  #hasListener = false;

  private constructor(core: CoreConsumer, connector: Connector, title: string) {
    this.core = core;
    this.#connector = connector;
    this.#title = title;
  }

  static async open(connector: Connector, topic: Topic, options: SubscribeOptions, title: string): Promise<Inbox> {
    const core = await connector.attempt({ topic, run: (client) => client.subscribe(options), undo: (late) => late.close() });
    connector.log.info(`Created ${title}`);
    return new Inbox(core, connector, title);
  }

  get isOpen(): boolean {
    return this.isConnected || this.core.state === 'reconnecting';
  }

  get isConnected(): boolean {
    return this.core.state === 'ready';
  }

  get hasListener(): boolean {
    return this.#hasListener;
  }

  requireOpen(): void {
    if (!this.isOpen) throw alreadyClosed('consumer');
  }

  /** A timeout that is not a positive number means none. */
  receive(timeout: unknown): Promise<CoreMessage> {
    if (this.#hasListener) throw new Fault('InvalidConfiguration', 'Messages go to the listener');
    const timeoutMs = Math.trunc(Number(timeout));
    if (!(timeoutMs > 0 && timeoutMs <= MAX_DELAY_MS)) return this.core.receive();
    return this.core.receive({ timeoutMs }).then((message) => {
      if (message) return message;
      throw new Fault('TimeOut', `No message came within ${timeoutMs} ms`);
    });
  }

  /** Calls the listener with one message at a time, and keeps the process alive, until the consumer closes. */
  async listen(listener: (message: CoreMessage) => unknown): Promise<void> {
    this.#hasListener = true;
    holdProcess();
    void this.core.closed.then(releaseProcess);
    // The code that awaits the consumer resumes first.
    await nextTurn();
    while (this.isOpen) {
      try {
        const result = listener(await this.core.receive());
        if (isThenable(result)) await result;
      } catch (error) {
        if (this.#isEndOfReceiving(error)) return;
        this.#connector.log.error(`The listener of ${this.#title} threw: ${describeError(error)}`, error);
      }
    }
  }

  /** `then` runs before the promise resolves. */
  seek(messageId: unknown, then?: () => unknown): Promise<null> {
    const id = idOf(MessageId.sourceOf(messageId, 'The argument of seek()'));
    return this.#seek('seek message by id', positionAfter(id), then);
  }

  seekTimestamp(timestamp: unknown, then?: () => unknown): Promise<null> {
    const time = new Date(Math.min(Math.max(Number(timestamp) || 0, 0), LAST_DATE));
    return this.#seek('seek message by timestamp', time, then);
  }

  close(action: string): Promise<null> {
    return command(action, async () => {
      if (this.isOpen) this.#connector.log.info(`Closing ${this.#title}`);
      await this.core.close({ timeoutMs: this.#connector.operationTimeoutMs });
    });
  }

  /** Unlike Millrace's own, it leaves the consumer open if the broker refuses. */
  async unsubscribe(): Promise<void> {
    const { core } = this;
    core.pause();
    try {
      // An ack that follows would find no subscription. One that is lost has been logged already.
      await Promise.allSettled([core.flush({ timeoutMs: this.#connector.operationTimeoutMs })]);
      await core.request((session) => session.unsubscribe());
    } catch (error) {
      core.resume();
      // The add-on passes on the broker's own, vaguer name for this.
      throw isRefusal(error, 'ConsumerBusy') ? new Fault('BrokerMetadataError', error.message, error) : error;
    }
    await core.close({ timeoutMs: 0 });
  }

  #seek(action: string, target: SeekTarget, then?: () => unknown): Promise<null> {
    return command(action, () => this.core.seek(target).then(then));
  }

  /** What a listener throws has been worded by this layer, so it is never Millrace's own CLOSED. */
  #isEndOfReceiving(error: unknown): boolean {
    return !this.isOpen && error instanceof MillraceError && error.code === 'CLOSED';
  }
}
