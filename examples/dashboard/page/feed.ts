import type { Message } from 'millrace';

const ROWS = 14;
const LATE_MS = 1000;

/** The latest messages. Their text is only ever set as `textContent`, so markup in it stays text. */
export class Feed {
  readonly #body: HTMLElement;
  readonly #latest: { message: Message<string>; ageMs: number }[] = [];
  #changed = false;

  constructor(body: HTMLElement) {
    this.#body = body;
  }

  add(message: Message<string>): void {
    if (this.#latest.unshift({ message, ageMs: Date.now() - message.publishTime }) > ROWS) this.#latest.pop();
    this.#changed = true;
  }

  render(): void {
    if (!this.#changed) return;
    this.#changed = false;
    const rows = this.#latest.map(({ message, ageMs }) => {
      const row = document.createElement('tr');
      const age = ageMs < LATE_MS ? `${ageMs} ms` : `${(ageMs / 1000).toFixed(1)} s`;
      for (const text of [message.key ?? '', message.value, age]) row.insertCell().textContent = text;
      row.classList.toggle('late', ageMs >= LATE_MS);
      row.classList.toggle('redelivered', message.redeliveryCount > 0);
      return row;
    });
    this.#body.replaceChildren(...rows);
  }
}
