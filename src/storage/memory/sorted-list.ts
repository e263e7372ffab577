const LONGEST_CHUNK = 256;

/** Distinct items in order. They are kept in short chunks, so that a change moves only a few of them. */
export class SortedList<Item> {
  readonly #chunks: Item[][] = [];
  #size = 0;

  constructor(private readonly compare: (a: Item, b: Item) => number) {}

  get size(): number {
    return this.#size;
  }

  first(): Item | undefined {
    return this.#chunks[0]?.[0];
  }

  /** The list must not hold an equal item. */
  add(item: Item): void {
    this.#size++;
    const chunkIndex = this.#chunkIndexOf(item);
    const chunk = this.#chunks[chunkIndex];
    if (chunk === undefined) {
      this.#chunks.push([item]);
      return;
    }
    chunk.splice(this.#indexIn(chunk, item), 0, item);
    if (chunk.length > LONGEST_CHUNK) this.#chunks.splice(chunkIndex + 1, 0, chunk.splice(LONGEST_CHUNK / 2));
  }

  /** Does nothing if the item is missing. */
  delete(item: Item): void {
    const chunkIndex = this.#chunkIndexOf(item);
    const chunk = this.#chunks[chunkIndex];
    if (chunk === undefined) return;
    const index = this.#indexIn(chunk, item);
    if (chunk[index] !== item) return;
    this.#size--;
    if (chunk.length === 1) this.#chunks.splice(chunkIndex, 1);
    else if (index === 0) chunk.shift();
    else chunk.splice(index, 1);
  }

  /** The items from `start` on, or all of them. The list must not change meanwhile. */
  *from(start?: Item): Generator<Item> {
    const firstChunk = start === undefined ? 0 : this.#chunkIndexOf(start);
    for (let chunkIndex = firstChunk; chunkIndex < this.#chunks.length; chunkIndex++) {
      const chunk = this.#chunks[chunkIndex] as Item[];
      let index = start !== undefined && chunkIndex === firstChunk ? this.#indexIn(chunk, start) : 0;
      while (index < chunk.length) yield chunk[index++] as Item;
    }
  }

  /** The first chunk that ends at or after `item`, or else the last one. */
  #chunkIndexOf(item: Item): number {
    const chunks = this.#chunks;
    return countLeading(chunks.length - 1, (at) => this.compare(chunks[at]?.at(-1) as Item, item) < 0);
  }

  /** How many of the chunk's items come before `item`. */
  #indexIn(chunk: readonly Item[], item: Item): number {
    return countLeading(chunk.length, (at) => this.compare(chunk[at] as Item, item) < 0);
  }
}

/** By bisection: for how many of the first `length` positions `isBefore` holds. */
function countLeading(length: number, isBefore: (at: number) => boolean): number {
  let low = 0;
  let high = length;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (isBefore(middle)) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** By UTF-16 code unit, as Azure orders keys and names. */
export function compareText(a: string, b: string): number {
  if (a === b) return 0;
  return a < b ? -1 : 1;
}
