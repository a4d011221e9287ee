import { displayUrl } from './addresses.js';

/** The servers that a client may start from: those that it was given, then those that it has discovered. */
export class Servers {
  readonly #given: readonly URL[];
  #all: readonly URL[];
  #current: URL;

  constructor(given: readonly [URL, ...URL[]]) {
    this.#all = this.#given = given;
    this.#current = given[0];
  }

  get current(): URL {
    return this.#current;
  }

  /** The current one unless it is among `tried`, or else any that is not. */
  untried(tried: readonly URL[]): URL | undefined {
    return [this.#current, ...this.#all].find((url) => !tried.includes(url));
  }

  /** Does nothing if another user of `url` has moved on from it already. */
  moveOnFrom(url: URL): void {
    if (url !== this.#current) return;
    this.#current = this.#all[(this.#all.indexOf(url) + 1) % this.#all.length] as URL;
  }

  discovered(urls: readonly URL[]): void {
    const known = new Map(this.#all.map((url) => [displayUrl(url), url]));
    const found = urls.map((url) => known.get(displayUrl(url)) ?? url);
    this.#all = [...new Set([...this.#given, ...found])];
  }
}
