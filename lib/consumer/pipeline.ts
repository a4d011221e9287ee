// Builds one consumer's stages, and passes on to them what happens to the connection.
//
//   socket -> protocol -> ReceiverQueue -> DrainScheduler -> Intake -> Dispatcher -> listener, or receive()
//   socket <- protocol <- AckQueue <----------------------------------- Settler <--- ack, nack
import { DEFAULT_LIMITS, Publisher } from '../producer/publisher.js';
import type { ConsumerSession, DeliverySink, SeekTarget, Source } from '../seam/consuming.js';
import type { Protocol } from '../seam/protocol.js';
import { DrainScheduler } from '../scheduling/drain-scheduler.js';
import { SerialExecutor } from '../scheduling/serial-executor.js';
import { WorkerPool } from '../scheduling/worker-pool.js';
import { MillraceError, wrapError } from '../support/errors.js';
import { within } from '../support/promises.js';
import { Reconnector } from '../transport/reconnector.js';
import type { ConnectionPool } from '../transport/pool.js';
import { AckQueue } from './settle/ack-queue.js';
import { Arrivals } from './state/arrivals.js';
import { CrashTrials } from './settle/crash-trials.js';
import { DeadLetters } from './settle/dead-letters.js';
import type { Dispatcher } from './dispatch/dispatcher.js';
import type { Envelope } from './state/envelope.js';
import { InFlight } from './state/in-flight.js';
import { Intake } from './dispatch/intake.js';
import { KeyOrder } from './dispatch/key-order.js';
import { type Call, intercepted } from './dispatch/interceptors.js';
import { ListenerDispatcher } from './dispatch/listener-dispatcher.js';
import { LocalNacks } from './settle/local-nacks.js';
import { Counters, type Parts } from './parts.js';
import { PullDispatcher } from './dispatch/pull-dispatcher.js';
import { dataFields } from './state/received-message.js';
import { ReceiverQueue } from './receive/receiver-queue.js';
import type { Reporter } from './reporter.js';
import type { ConsumerSettings } from './settings.js';
import { Settler } from './settle/settler.js';

export interface PipelineOwner {
  /** The listener's second argument. */
  readonly consumer: object;
  readonly reporter: Reporter;
  connected(isUp: boolean): void;
  failed(error: MillraceError): void;
}

export class Pipeline {
  readonly parts: Parts;
  readonly acks: AckQueue;
  readonly settler: Settler;
  readonly intake: Intake;
  readonly dispatcher: Dispatcher;
  readonly deadLetters: DeadLetters | undefined;
  readonly trials: CrashTrials | undefined;
  readonly workers: WorkerPool | undefined;
  readonly #localNacks: LocalNacks;
  readonly #deadLetterPublisher: Publisher | undefined;
  readonly #connectTimeoutMs: number;
  readonly #owner: PipelineOwner;
  #lastSeek: Promise<unknown> = Promise.resolve();
  #seeks = 0;
  #lostAcksAtDisconnect = 0;
  #isActive: boolean | undefined;
  #everConnected = false;
  #stopped = false;

  constructor(
    settings: ConsumerSettings,
    protocol: Protocol,
    transport: ConnectionPool,
    owner: PipelineOwner,
  ) {
    const { spec, listener, deadLetter, logger } = settings;
    const { reporter } = owner;
    const subscription = protocol.subscription(spec);
    this.#owner = owner;
    this.#connectTimeoutMs = transport.settings.connectTimeoutMs;
    const executor = new SerialExecutor((error) => reporter.logError('a drain failed', error));
    const scheduler = new DrainScheduler(executor, () => {
      parts.counters.drains++;
      this.dispatcher.drain();
    });
    const parts: Parts = (this.parts = {
      settings,
      subscription,
      reporter,
      connection: new Reconnector(
        transport,
        async (link) => ((await subscription.sources(link))[0] as Source).open(link, this.#sink),
        {
          up: (session) => this.#up(session),
          down: () => this.#down(),
          warning: (error) => reporter.warn(error),
          failed: (error) => {
            this.#forgetLink();
            owner.failed(error);
          },
        },
      ),
      arrivals: new Arrivals(subscription.resends),
      queue: new ReceiverQueue(spec.window, protocol.name === 'native' ? 1 : spec.topics.length),
      keys: new KeyOrder(),
      inHand: new InFlight(),
      counters: new Counters(),
      slice: executor.slice,
      wake: () => scheduler.trigger(),
    });
    this.acks = new AckQueue(parts);
    this.#localNacks = new LocalNacks(parts);
    if (deadLetter) {
      const warn = (error: MillraceError): void =>
        reporter.warn(wrapError(error.code, 'Dead-letter topic', error));
      const publication = protocol.publication({ topic: deadLetter.topic, retained: true });
      this.#deadLetterPublisher = new Publisher(publication, transport, DEFAULT_LIMITS, {
        warning: warn,
        failed: warn,
      });
      this.deadLetters = new DeadLetters(parts, this.#deadLetterPublisher);
      this.trials = new CrashTrials(parts, this.acks, deadLetter.maxRedeliverCount);
    }
    this.settler = new Settler(parts, {
      acks: this.acks,
      localNacks: this.#localNacks,
      deadLetters: this.deadLetters,
    });
    this.intake = new Intake(parts, this.settler, this.trials);
    let call: Call | undefined;
    if (listener instanceof URL) {
      const workers = new WorkerPool({
        module: listener,
        size: settings.concurrency.count,
        input: 'message',
        logger,
      });
      this.workers = workers;
      call = (message) => workers.run(dataFields(message));
    } else if (listener) {
      const { consumer } = owner;
      call = (message) => listener(message, consumer);
    }
    this.dispatcher = call
      ? new ListenerDispatcher(parts, this.intake, this.settler, intercepted(call, settings.interceptors))
      : new PullDispatcher(parts, this.intake, this.settler);
    if (call) this.intake.hold('starting');
  }

  /** The count of lost acks, leaving out those lost in an outage that still lasts. */
  get lostAcksBeforeOutage(): number {
    return this.parts.connection.session ? this.parts.counters.lostAcks : this.#lostAcksAtDisconnect;
  }

  /** Subscribes last, so that a consumer that could not work takes no message. */
  async open(): Promise<void> {
    await this.workers?.start();
    await this.#deadLetterPublisher?.open();
    await this.parts.connection.open();
  }

  /** Seeks take turns, and nothing is handed out until the last has ended. */
  async seek(target: SeekTarget): Promise<void> {
    this.#seeks++;
    this.intake.hold('seeking');
    const seek = this.#lastSeek.then(async () => {
      await this.whenConnected();
      await this.acks.settled();
      await this.acks.holdDuring(this.parts.connection.request((session) => session.seek(target)));
    });
    this.#lastSeek = Promise.allSettled([seek]);
    try {
      await seek;
    } finally {
      if (--this.#seeks === 0) this.intake.release('seeking');
    }
  }

  whenConnected(): Promise<void> {
    return within(this.#connectTimeoutMs, this.parts.connection.whenUp(), () => {
      throw new MillraceError('TIMEOUT', 'The consumer did not reconnect within connectTimeoutMs');
    });
  }

  /** Grants no more credit and hands out nothing more. */
  stop(cause: unknown): void {
    const { queue, connection } = this.parts;
    this.#stopped = true;
    this.intake.hold('closing');
    queue.stopGranting();
    this.dispatcher.stop(cause);
    this.deadLetters?.stopRetrying();
    if (connection.session) connection.session.stop();
    else this.#stopReconnectingIfUseless();
  }

  /** Removes and returns every message that has not been handed out. */
  takeWaiting(): Envelope[] {
    const { queue, keys } = this.parts;
    this.dispatcher.putBack?.();
    const waiting = keys.clear().concat(queue.setAllAside(), this.#localNacks.clear());
    for (const envelope of waiting) queue.vacate(envelope);
    return waiting;
  }

  /** Ends every socket and thread. Never rejects. */
  async dispose(socketGraceMs: number): Promise<void> {
    await Promise.all([
      this.parts.connection.close(socketGraceMs),
      this.#deadLetterPublisher?.close(),
      this.workers?.terminate(),
    ]);
  }

  readonly #sink: DeliverySink = {
    deliver: (deliveries) => {
      const { queue, arrivals, wake } = this.parts;
      for (const delivery of deliveries) queue.accept(arrivals.enclose(delivery));
      wake();
    },
    refund: () => undefined,
    withheld: () => undefined,
    reset: () => {
      this.parts.arrivals.subscriptionMoved();
      this.#dropStale();
    },
    active: (isActive) => {
      if (isActive !== this.#isActive) this.parts.reporter.emit('active', [(this.#isActive = isActive)]);
    },
  };

  #up(session: ConsumerSession): void {
    if (this.#everConnected) this.parts.counters.reconnects++;
    this.#everConnected = true;
    if (this.#stopped) session.stop();
    else this.parts.queue.startGranting(session);
    this.#owner.connected(true);
  }

  #down(): void {
    this.#forgetLink();
    if (this.#stopped) this.#stopReconnectingIfUseless();
    this.#owner.connected(false);
  }

  #forgetLink(): void {
    const { queue, arrivals, counters } = this.parts;
    this.#lostAcksAtDisconnect = counters.lostAcks;
    queue.stopGranting();
    if (arrivals.linkEnded()) this.#dropStale();
    // Another consumer may be taking over.
    if (this.#isActive) this.#sink.active(false);
  }

  /** A closing consumer has use for a new link only where that can settle the old one's deliveries. */
  #stopReconnectingIfUseless(): void {
    if (this.parts.subscription.resends !== 'after-lease') void this.parts.connection.close();
  }

  /** A call still running, or a dead letter being written, keeps its key, so that the redelivered copy waits. */
  #dropStale(): void {
    const { inHand } = this.parts;
    this.takeWaiting();
    for (const envelope of inHand.list()) {
      if (!envelope.running && envelope.stage !== 'dead-lettering') this.settler.drop(envelope);
    }
    inHand.changed();
  }
}
