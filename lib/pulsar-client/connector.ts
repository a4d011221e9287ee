// Holds the Millrace client behind a Client, and gives each call the add-on's patience: Millrace's first attempt
// fails fast, while the add-on goes on trying to reach a broker until the operation timeout.
import { setTimeout as sleep } from 'node:timers/promises';
import { Client as CoreClient, clientInternals } from '../client.js';
import { Authenticator } from '../protocols/pulsar/binary/auth.js';
import { isTransient, Refusal } from '../protocols/pulsar/binary/errors.js';
import { lookUpOverHttp } from '../protocols/pulsar/http-lookup.js';
import { pulsar } from '../protocols/pulsar/index.js';
import type { Topic } from '../protocols/pulsar/names.js';
import { jitteredDelay } from '../support/backoff.js';
import { describeError, MillraceError } from '../support/errors.js';
import { within } from '../support/promises.js';
import type { ClientSettings } from './client-settings.js';
import type { Log } from './logging.js';
import { alreadyClosed, causesOf, Fault } from './results.js';

const RETRY = { minDelayMs: 100, maxDelayMs: 2000 };
/** Node's codes for a name that does not exist, and for TLS faults. */
const LASTING_FAULT = /ENOTFOUND|CERT|TLS|SSL|VERIFY/;

export interface Attempt<T> {
  /** The topic by which to look up a broker, if the service URL is not one. */
  readonly topic: Topic;
  readonly timeoutMs?: number;
  run(client: CoreClient): Promise<T>;
  /** Disposes of what came after the timeout. */
  undo?(result: T): Promise<unknown>;
}

export class Connector {
  readonly log: Log;
  readonly operationTimeoutMs: number;
  /** Called as the client begins to close. */
  readonly beforeClose = new Set<() => void>();
  readonly #settings: ClientSettings;
  #client: CoreClient | undefined;
  #isClosed = false;

  constructor(settings: ClientSettings, log: Log) {
    this.log = log;
    this.operationTimeoutMs = settings.operationTimeoutMs;
    this.#settings = settings;
  }

  get isClosed(): boolean {
    return this.#isClosed;
  }

  async attempt<T>(attempt: Attempt<T>): Promise<T> {
    const { timeoutMs = this.operationTimeoutMs } = attempt;
    const deadline = performance.now() + timeoutMs;
    let lastFailure: unknown;
    const timeOut = (): never => {
      throw new Fault('TimeOut', 'No broker answered within operationTimeoutSeconds', lastFailure);
    };
    for (let failures = 1; ; failures++) {
      const running = this.#clientFor(attempt.topic).then((client) => attempt.run(client));
      try {
        return await within(deadline - performance.now(), running, timeOut);
      } catch (error) {
        void running.then(
          (late) => attempt.undo?.(late),
          () => undefined,
        );
        if (!mayPass(error)) throw error;
        if (failures === 1) this.log.warn(`${describeError(error)}. Trying again`);
        lastFailure = error;
      }
      await sleep(Math.max(0, Math.min(jitteredDelay(RETRY, failures), deadline - performance.now())));
      if (performance.now() >= deadline) timeOut();
    }
  }

  async close(): Promise<void> {
    this.#requireOpen();
    this.#isClosed = true;
    for (const prepare of this.beforeClose) prepare();
    await this.#client?.close({ timeoutMs: this.operationTimeoutMs });
  }

  #requireOpen(): void {
    if (this.#isClosed) throw alreadyClosed('client');
  }

  async #clientFor(topic: Topic): Promise<CoreClient> {
    const settings = this.#settings;
    this.#requireOpen();
    if (this.#client) return this.#client;
    const url = settings.isHttp ? await this.#lookUp(topic) : settings.urls;
    this.#requireOpen();
    return (this.#client ??= this.#newClient(url));
  }

  #newClient(url: string | readonly URL[]): CoreClient {
    const settings = this.#settings;
    const options = { ...settings.transport(), url, protocol: pulsar(settings.protocol()), logger: this.log };
    return new CoreClient(options, { isBackground: true, laxTls: settings.laxTls });
  }

  /** Over WebSocket a client has the admin API at hand. This one opens no socket. */
  async #lookUp(topic: Topic): Promise<string> {
    const { urls, isSecure, laxTls } = this.#settings;
    const { auth, listenerName } = this.#settings.protocol();
    const headers = listenerName === undefined ? undefined : { 'x-pulsar-listenername': listenerName };
    const authenticator = new Authenticator(auth);
    const url = urls.map(({ href }) => href.replace(/^http/, 'ws'));
    const client = new CoreClient(
      { ...this.#settings.transport(), url, headers, protocol: pulsar(), logger: this.log },
      { laxTls },
    );
    try {
      return await clientInternals(client).inquire((_, link) =>
        lookUpOverHttp(link, topic, isSecure, () => authenticator.httpAuthorization(link)),
      );
    } finally {
      await client.close();
    }
  }
}

/** Whether a broker that is starting, restarting or busy would fail in this way. */
function mayPass(error: unknown): boolean {
  if (!(error instanceof MillraceError)) return false;
  const causes = causesOf(error);
  const refusal = causes.find((cause) => cause instanceof Refusal);
  if (refusal) return isTransient(refusal);
  if (causes.some((cause) => LASTING_FAULT.test((cause as NodeJS.ErrnoException).code ?? ''))) return false;
  return error.code === 'CONNECTION_FAILED' || error.code === 'TIMEOUT';
}
