// Keeps one session open until closed.
// - At most one link exists at a time, and `session` is set only while its link is up.
// - The first connection tries each URL once and then fails. Later ones go on until a permanent error.
// - After `close` or `failed`, no event follows.
import type { Link } from '../seam/link.js';
import { jitteredDelay } from '../support/backoff.js';
import { isPermanent, MillraceError, toMillraceError } from '../support/errors.js';
import { type Deferred, deferred, type Timer, within } from '../support/promises.js';
import { type ConnectionSettings, displayUrl } from './settings.js';
import { SocketLink } from './socket-link.js';

export interface ReconnectorEvents<S> {
  up(session: S): void;
  /** An established link was lost, and the connection is being made again. */
  down(): void;
  warning(error: MillraceError): void;
  /** No retry can help. */
  failed(error: MillraceError): void;
}

/** A link that ends sooner counts as a failed attempt, so that a broker that accepts and drops is not hammered. */
const STABLE_AFTER_MS = 5000;

export class Reconnector<S> {
  readonly #settings: ConnectionSettings;
  readonly #openSession: (link: Link) => Promise<S>;
  readonly #events: ReconnectorEvents<S>;
  #link: SocketLink | undefined;
  #session: S | undefined;
  #nextSession: Deferred<void> | undefined;
  #upSince = 0;
  #urlIndex = 0;
  #failures = 0;
  #retryTimer: Timer | undefined;
  #ended: MillraceError | undefined;

  constructor(
    settings: ConnectionSettings,
    openSession: (link: Link) => Promise<S>,
    events: ReconnectorEvents<S>,
  ) {
    this.#settings = settings;
    this.#openSession = openSession;
    this.#events = events;
  }

  get session(): S | undefined {
    return this.#session;
  }

  /** Makes the first connection. Of several failures, it reports the first that says more than "unreachable". */
  async open(): Promise<void> {
    let reported: MillraceError | undefined;
    for (let left = this.#settings.urls.length; left > 0; left--) {
      const error = await this.#attempt();
      if (!error) return;
      if (!reported || isUnreachable(reported)) reported = error;
      if (this.#ended || isPermanent(error)) break;
    }
    throw (this.#ended ??= reported as MillraceError);
  }

  /** Runs a request on the current session. Rejects if there is none, or when its link ends. */
  async request<T>(ask: (session: S) => Promise<T>): Promise<T> {
    if (this.#session === undefined || !this.#link) {
      throw this.#ended ?? new MillraceError('CONNECTION_FAILED', 'Not connected to the broker');
    }
    return this.#link.guard(ask(this.#session));
  }

  /** Resolves once there is a session. Rejects if there will never be one. */
  async whenUp(): Promise<void> {
    while (this.#session === undefined) {
      if (this.#ended) throw this.#ended;
      await (this.#nextSession ??= deferred()).promise;
    }
  }

  /** Ends the current link as if the network had, so that the next one starts from a clean state. */
  drop(error: MillraceError): void {
    this.#link?.fail(error);
  }

  /** Gives an established link `graceMs` for its closing handshake. Never rejects. */
  async close(graceMs = 0): Promise<void> {
    const link = this.#link;
    const wasUp = this.#session !== undefined;
    const ended = this.#end(new MillraceError('CLOSED', 'The connection was closed'));
    if (link && wasUp && graceMs > 0) await within(graceMs, link.closeSockets(), () => undefined);
    link?.fail(ended);
  }

  /** Resolves with the error, if the attempt failed. */
  async #attempt(): Promise<MillraceError | undefined> {
    if (this.#ended) return this.#ended;
    const { urls, connectTimeoutMs, logger } = this.#settings;
    const url = urls[this.#urlIndex % urls.length] as URL;
    const link = (this.#link = new SocketLink(url, this.#settings, {
      warning: (error) => this.#events.warning(error),
      ended: (error) => this.#lost(error),
    }));
    const cancelDeadline = link.after(connectTimeoutMs, () => {
      link.fail(
        new MillraceError(
          'TIMEOUT',
          `Not connected to ${displayUrl(url)} within connectTimeoutMs (${connectTimeoutMs})`,
        ),
      );
    });
    let session: S;
    try {
      await link.renewToken();
      session = await link.guard(this.#openSession(link));
      if (link.failure) throw link.failure;
    } catch (error) {
      link.fail(toMillraceError(error, 'CONNECTION_FAILED', `Could not connect to ${displayUrl(url)}`));
      this.#urlIndex++;
      return link.failure;
    }
    cancelDeadline();
    logger.debug(`connected to ${displayUrl(url)}`);
    this.#session = session;
    this.#upSince = performance.now();
    this.#events.up(session);
    this.#wakeWaiters();
    return undefined;
  }

  #lost(error: MillraceError): void {
    if (this.#session === undefined) return;
    this.#session = undefined;
    this.#urlIndex++;
    if (performance.now() - this.#upSince >= STABLE_AFTER_MS) this.#failures = 0;
    if (isPermanent(error)) {
      this.#fail(error);
      return;
    }
    this.#retryLater();
    this.#events.down();
    this.#events.warning(error);
  }

  #retryLater(): void {
    const delayMs = jitteredDelay(this.#settings.reconnect, ++this.#failures);
    this.#retryTimer = setTimeout(() => void this.#reconnect(), delayMs);
  }

  async #reconnect(): Promise<void> {
    const error = await this.#attempt();
    if (!error || this.#ended) return;
    const sameCredentialsNextTime = typeof this.#settings.token !== 'function';
    if (isPermanent(error) || (error.code === 'AUTH_FAILED' && sameCredentialsNextTime)) {
      this.#fail(error);
      return;
    }
    this.#retryLater();
    this.#events.warning(error);
  }

  #fail(error: MillraceError): void {
    this.#end(error);
    this.#events.failed(error);
  }

  #end(error: MillraceError): MillraceError {
    this.#session = undefined;
    clearTimeout(this.#retryTimer);
    this.#wakeWaiters();
    return (this.#ended ??= error);
  }

  #wakeWaiters(): void {
    this.#nextSession?.resolve();
    this.#nextSession = undefined;
  }
}

function isUnreachable({ code }: MillraceError): boolean {
  return code === 'CONNECTION_FAILED' || code === 'TIMEOUT';
}
