// The few things that the WebSocket API lacks and the admin API has.
import { type HttpRequest, type HttpResponse, platform } from '#platform';
import type { Link } from '../../seam/link.js';
import { MillraceError, toMillraceError, wrapError } from '../../support/errors.js';
import { show } from '../../support/options.js';
import { within } from '../../support/promises.js';
import { bearer, refusal } from './websocket/dial.js';
import { type Fields, fieldsOf, parseFields } from './json.js';
import type { Position } from './message-id.js';
import { below, type Topic } from './names.js';

const MAX_REDIRECTS = 5;

export class Admin {
  readonly #link: Link;
  readonly #base: string | undefined;

  constructor(link: Link, adminUrl: string | undefined) {
    this.#link = link;
    // Pulsar sends no CORS headers, so a browser could not read an answer from the broker's own address.
    this.#base = adminUrl ?? (platform.isBrowser ? undefined : link.url.href.replace(/^ws/, 'http'));
  }

  get isConfigured(): boolean {
    return this.#base !== undefined;
  }

  /** Before 4.0, every new cursor that a socket makes starts at the latest message. Undefined if there is no telling. */
  async ignoresInitialPosition(): Promise<boolean | undefined> {
    const answer = await this.#tryGet('brokers/version');
    const major = answer?.status === 200 ? /^"?(\d+)\./.exec(answer.body)?.[1] : undefined;
    return major === undefined ? undefined : Number(major) < 4;
  }

  /** Undefined if the admin API does not tell, which it does to superusers only. */
  async maxFrameBytes(): Promise<number | undefined> {
    const answer = await this.#tryGet('brokers/configuration/runtime');
    const size = parseFields(answer?.body ?? '').webSocketMaxTextFrameSize;
    return (typeof size !== 'object' && Number(size)) || undefined;
  }

  /** 0 for a topic that is not partitioned. */
  async partitionCount(topic: Topic): Promise<number> {
    const { body } = await this.#demand(`to describe ${show(topic.name)}`, 'GET', `${topic.path}/partitions`);
    return Number(parseFields(body).partitions);
  }

  /** Starts it at the earliest message. One that exists is left alone. */
  async createSubscription(topic: Topic, name: string): Promise<void> {
    const earliest = '{"ledgerId":-1,"entryId":-1}';
    await this.#demand(`to create ${show(name)}`, 'PUT', subscriptionPath(topic, name), earliest, 409);
  }

  async tryToCreateSubscription(topic: Topic, name: string): Promise<boolean> {
    return (await this.#ifPrompt(this.createSubscription(topic, name).then(() => true))) ?? false;
  }

  /** Moves a subscription to a publish time, to a message, or past everything. */
  async moveCursor(topic: Topic, name: string, to: number | Position | 'Latest'): Promise<void> {
    const route = to === 'Latest' ? 'skip_all' : typeof to === 'number' ? `resetcursor/${to}` : 'resetcursor';
    const body =
      typeof to === 'object'
        ? `{"ledgerId":${to.ledgerId},"entryId":${to.entryId},"batchIndex":${to.batchIndex}}`
        : undefined;
    await this.#demand(
      `to seek on ${show(topic.name)}`,
      'POST',
      `${subscriptionPath(topic, name)}/${route}`,
      body,
    );
  }

  /** A subscription's statistics on each partition that has it. Undefined if the admin API does not tell. */
  async statistics(topic: Topic, name: string): Promise<Fields[] | undefined> {
    let answer = await this.#tryGet(`${topic.path}/stats`);
    if (answer?.status === 404) answer = await this.#tryGet(`${topic.path}/partitioned-stats`);
    const stats = parseFields(answer?.body ?? '');
    // A gateway that hides the admin API says 404 too, but not in Pulsar's words.
    if (answer?.status === 404 && stats.reason !== undefined) return [];
    if (answer?.status !== 200 || stats.subscriptions === undefined) return undefined;
    return Object.values(fieldsOf(stats.partitions ?? [stats]))
      .map((partition) => fieldsOf(fieldsOf(partition).subscriptions))
      .filter((subscriptions) => Object.hasOwn(subscriptions, name))
      .map((subscriptions) => fieldsOf(subscriptions[name]));
  }

  async #demand(
    what: string,
    method: string,
    path: string,
    body?: string,
    alsoGood?: number,
  ): Promise<HttpResponse> {
    const answer = await this.#request(method, path, body);
    const { status } = answer;
    if (status < 300 || status === alsoGood) return answer;
    if (status === 401 || status === 403) throw refusal(what, status);
    const { reason } = parseFields(answer.body);
    const explained = typeof reason === 'string';
    throw new MillraceError(
      explained && status === 404 ? 'TOPIC_NOT_FOUND' : 'CONNECTION_FAILED',
      `The server refused ${what} (HTTP status ${status}). ` +
        (explained ? reason.slice(0, 300) : 'Check that pulsar({ adminUrl }) leads to the admin API'),
    );
  }

  #tryGet(path: string): Promise<HttpResponse | undefined> {
    return this.#ifPrompt(this.#request('GET', path));
  }

  /** For callers that can do without an answer. An admin API that hangs must leave them time to connect. */
  #ifPrompt<T>(request: Promise<T>): Promise<T | undefined> {
    return new Promise((resolve) => {
      const giveUp = (): void => resolve(undefined);
      const cancel = this.#link.after(this.#link.timeoutMs / 2, giveUp);
      void request.then(resolve, giveUp).then(cancel);
    });
  }

  async #request(method: string, path: string, body?: string): Promise<HttpResponse> {
    const answer = await this.#send(method, path, body);
    if (answer.status !== 401) return answer;
    // A socket outlives the token that opened it.
    await this.#link.renewToken();
    return this.#send(method, path, body);
  }

  async #send(method: string, path: string, body?: string): Promise<HttpResponse> {
    if (this.#base === undefined) {
      throw new MillraceError(
        'UNSUPPORTED',
        "This needs Pulsar's admin API. In a browser, give pulsar({ adminUrl }) an address on the page's origin",
      );
    }
    const headers = { ...bearer(this.#link), 'content-type': 'application/json' };
    let url = below(this.#base, `admin/v2/${path}`);
    // A broker redirects to the one that owns the topic. The token follows, but never off TLS.
    for (let redirects = 0; ; redirects++) {
      const answer = await this.#fetch({ method, url, headers, body });
      if (answer.status !== 307 || answer.location === undefined || redirects === MAX_REDIRECTS)
        return answer;
      const next = URL.canParse(answer.location, url) ? new URL(answer.location, url) : undefined;
      if (next?.protocol !== url.protocol && next?.protocol !== 'https:') return answer;
      url = next;
    }
  }

  async #fetch(request: HttpRequest): Promise<HttpResponse> {
    const controller = new AbortController();
    try {
      return await within(this.#link.timeoutMs, this.#link.http(request, controller.signal), () => {
        throw new MillraceError('TIMEOUT', 'No answer came within connectTimeoutMs');
      });
    } catch (thrown) {
      // The query stays out of the text: it may hold a credential.
      const what = `${request.method} ${request.url.origin}${request.url.pathname}`;
      throw wrapError(toMillraceError(thrown, 'CONNECTION_FAILED', what).code, what, thrown);
    } finally {
      controller.abort();
    }
  }
}

/** The consumers that are attached, out of one partition's statistics. */
export function consumersIn(statistics: Fields): Fields[] {
  return Object.values(fieldsOf(statistics.consumers)).map(fieldsOf);
}

/** The admin API unescapes a subscription's name twice. Escaped once, `a+b` would name the subscription `a b`. */
function subscriptionPath(topic: Topic, name: string): string {
  return `${topic.path}/subscription/${encodeURIComponent(encodeURIComponent(name))}`;
}
