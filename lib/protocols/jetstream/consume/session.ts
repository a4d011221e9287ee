// A subscription over one socket: the pool of credit, and a puller for each stream to spend it.
import type {
  ConsumerSession,
  DeliverySink,
  Nack,
  SeekTarget,
  SubscriptionSpec,
} from '../../../seam/consuming.js';
import { deleteConsumer } from '../api.js';
import type { StreamDelivery } from './delivery.js';
import { type Feed, unsupported } from './feed.js';
import type { NatsSocket } from '../nats/connection.js';
import { type CreditPool, Puller } from './puller.js';
import { sequenceOf } from './seek.js';

export abstract class Session implements ConsumerSession<StreamDelivery>, CreditPool {
  messages = 0;
  bytes = 0;
  readonly share: CreditPool['share'];
  /** Deliveries that the sink has not been given. After `stop` they stay here. */
  readonly arrived: StreamDelivery[] = [];
  protected readonly socket: NatsSocket;
  protected readonly pullers: Puller[];
  /** Set by `stop`, and resolves once no pull is open. Never rejects. */
  protected stopping: Promise<unknown> | undefined;
  readonly #sink: DeliverySink<StreamDelivery>;
  #turn = 0;
  #isSeeking = false;

  constructor(
    socket: NatsSocket,
    feeds: Feed[],
    { window }: SubscriptionSpec,
    sink: DeliverySink<StreamDelivery>,
  ) {
    this.socket = socket;
    this.#sink = sink;
    this.share = {
      messages: Math.max(1, Math.floor(window.messages / feeds.length)),
      bytes: Math.max(1, Math.floor(window.bytes / feeds.length)),
    };
    this.pullers = feeds.map((feed) => new Puller(socket, this, feed));
    if (feeds.some(({ pin }) => pin)) sink.active(true);
    socket.onFrameEnd = () => {
      this.passOn();
      this.spend();
    };
  }

  get isPulling(): boolean {
    return !this.#isSeeking && !this.stopping;
  }

  grant(messages: number, bytes: number): void {
    this.messages += messages;
    this.bytes += bytes;
    this.spend();
  }

  spend(): void {
    const { pullers } = this;
    if (this.messages > 0 && this.isPulling) {
      // In rotation, so that a busy stream cannot starve another.
      this.#turn = (this.#turn + 1) % pullers.length;
      for (let at = 0; at < pullers.length; at++) pullers[(this.#turn + at) % pullers.length]?.pull();
    }
    this.socket.outbox.flush();
  }

  pinChanged(): void {
    this.#sink.active(this.pullers.some(({ feed }) => feed.pin));
  }

  abstract settle(acks: readonly StreamDelivery[], nacks: readonly Nack<StreamDelivery>[]): Promise<void>;

  abstract leave(unsettled: readonly StreamDelivery[]): Promise<void>;

  async seek(target: SeekTarget): Promise<void> {
    const { pullers, socket } = this;
    if (pullers.length > 1 && typeof target === 'object' && 'messageId' in target) {
      throw unsupported("A messageId is a place in only one of the topics' streams. Seek to a Date");
    }
    let hasMoved = false;
    this.#isSeeking = true;
    try {
      // Every stream is asked before any moves, so that a refusal changes nothing.
      const sequences = await Promise.all(
        pullers.map(({ feed }) => sequenceOf(target, socket, feed.streamInfo)),
      );
      for (const [at, puller] of pullers.entries()) {
        await puller.drain();
        await puller.feed.moveTo(socket, sequences[at] as number);
        hasMoved = true;
      }
    } finally {
      if (hasMoved) this.reset();
      this.#isSeeking = false;
      this.spend();
    }
  }

  stop(): void {
    // A pull that cannot be drained has ended all the same, and `leave` meets the same fault.
    this.stopping ??= Promise.allSettled(this.pullers.map((puller) => puller.drain()));
  }

  async unsubscribe(): Promise<void> {
    this.stop();
    await Promise.all(
      this.pullers.map(({ feed }) => deleteConsumer(this.socket, feed.stream, feed.info.name)),
    );
  }

  protected passOn(): void {
    if (this.arrived.length > 0 && !this.stopping) this.#sink.deliver(this.arrived.splice(0));
  }

  protected reset(): void {
    this.#sink.reset();
  }
}

/** A cursor takes no acks and shares no messages, so it has nothing to settle or hand back. */
export class CursorSession extends Session {
  settle(): Promise<void> {
    return Promise.resolve();
  }

  leave(): Promise<void> {
    return this.unsubscribe();
  }
}
