export interface Linked<T> {
  previous: T | undefined;
  next: T | undefined;
}

/**
 * An ordered set that runs through its items, each of which is in one list at most. It allocates nothing, while a
 * Set with as much coming and going keeps its outgrown tables, and all that they held, until a full collection.
 */
export class LinkedList<T extends Linked<T>> {
  #first: T | undefined;
  #last: T | undefined;
  #size = 0;

  get size(): number {
    return this.#size;
  }

  get first(): T | undefined {
    return this.#first;
  }

  has(item: T): boolean {
    return item.previous !== undefined || item === this.#first;
  }

  add(item: T): void {
    item.previous = this.#last;
    if (this.#last) this.#last.next = item;
    else this.#first = item;
    this.#last = item;
    this.#size++;
  }

  /** False if it is not here. */
  delete(item: T): boolean {
    if (!this.has(item)) return false;
    const { previous, next } = item;
    if (previous) previous.next = next;
    else this.#first = next;
    if (next) next.previous = previous;
    else this.#last = previous;
    item.previous = item.next = undefined;
    this.#size--;
    return true;
  }

  toArray(): T[] {
    const items: T[] = [];
    for (let at = this.#first; at; at = at.next) items.push(at);
    return items;
  }
}
