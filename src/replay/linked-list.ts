export interface Link<T> {
  readonly value: T;
  previous?: Link<T>;
  next?: Link<T>;
}

/** A `Set` would do, but reaching its first member costs a step for each one deleted before it. */
export class LinkedList<T> {
  size = 0;
  first: Link<T> | undefined;
  last: Link<T> | undefined;

  append(value: T): Link<T> {
    const link: Link<T> = { value, previous: this.last, next: undefined };
    if (this.last) this.last.next = link;
    else this.first = link;
    this.last = link;
    this.size++;
    return link;
  }

  remove(link: Link<T>): T {
    if (link.previous) link.previous.next = link.next;
    else this.first = link.next;
    if (link.next) link.next.previous = link.previous;
    else this.last = link.previous;
    link.previous = link.next = undefined;
    this.size--;
    return link.value;
  }

  take(count = Infinity): T[] {
    const values: T[] = [];
    for (let link = this.first; link && values.length < count; link = link.next) values.push(link.value);
    return values;
  }
}
