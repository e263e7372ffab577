import { LRUCache } from "lru-cache";

/** Keeps the `most` latest entries. With `max`, the cache would allocate all its room at once. */
export function growingCache<Value extends {}>(most: number): LRUCache<string, Value> {
  return new LRUCache({ maxSize: most, sizeCalculation: () => 1 });
}
