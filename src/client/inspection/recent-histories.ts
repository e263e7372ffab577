import { LRUCache } from "lru-cache";
import type { HistoryEvent } from "../../model/history";
import type { Head, HistoryStore } from "../../store/history-store";

/** A replay holds up the app's other work, by a few milliseconds for each 1,000 events. */
export const MOST_EVENTS = 20_000;
export const MOST_MEBIBYTES = 64;
const MOST_BYTES = MOST_MEBIBYTES * 2 ** 20;
const KEPT_BYTES = 2 * MOST_BYTES;
const KEPT_UNUSED_MS = 60_000;
const EVENTS_PER_READ = 500;

/** An execution's history, or its first episodes. */
export interface KeptHistory {
  readonly executionId: string;
  readonly events: readonly HistoryEvent[];
  readonly bytes: number;
  /** There is more, which is past the limits. */
  readonly isCut: boolean;
}

/** The histories that were inspected last. An execution's only grows, so what has been read stays true. */
export class RecentHistories {
  private readonly kept = new LRUCache<string, KeptHistory>({
    maxSize: KEPT_BYTES,
    ttl: KEPT_UNUSED_MS,
    ttlAutopurge: true,
    updateAgeOnGet: true,
    sizeCalculation: ({ bytes }) => Math.max(bytes, 1),
  });

  constructor(private readonly store: HistoryStore) {}

  /** Gives the same object for as long as there is nothing to add. Fails as `readEvents` does. */
  async read(head: Head): Promise<KeptHistory> {
    const last = this.kept.get(head.instanceId);
    const known = last?.executionId === head.executionId ? last : undefined;
    if (known && (known.isCut || known.events.length >= head.length)) return known;

    const events = [...(known?.events ?? [])];
    let bytes = known?.bytes ?? 0;
    while (events.length < Math.min(head.length, MOST_EVENTS)) {
      const count = Math.min(EVENTS_PER_READ, MOST_EVENTS - events.length);
      const part = await this.store.readEvents(head, events.length, count);
      if (bytes + part.bytes > MOST_BYTES) break;
      events.push(...part.events);
      bytes += part.bytes;
    }
    const isCut = events.length < head.length;
    if (isCut) events.length = events.findLastIndex(({ type }) => type === "OrchestratorCompleted") + 1;
    const history = { executionId: head.executionId, events, bytes, isCut };
    this.kept.set(head.instanceId, history);
    return history;
  }
}
