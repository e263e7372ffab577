import type { BacklogEvent, BacklogReader, BacklogUse } from "../model/event-backlog";
import type { HistoryEvent } from "../model/history";
import { LinkedList } from "./linked-list";

// The code must see a backlog just as if each of its events had been a row after `ExecutionStarted`. It can only tell
// by waiting for one, and a wait takes one at most. So it is enough to have an event at hand for each wait that it
// has made. A history that holds only the events that were taken replays in the same way without the backlog.

/** The oldest events of one name. */
interface Shelf {
  readonly name: string;
  readonly events: LinkedList<BacklogEvent>;
  /** How many more waits there have been than events. */
  shortfall: number;
  /** Events before these positions have been on the shelf, and are in the history. */
  shelvedUpTo: number;
  recordedUpTo: number;
  isExhausted: boolean;
}

/** One execution's view of its run's backlog. */
export class BacklogEvents {
  /** False during replay, which runs on past a missed page, and is then done again. */
  canPause = false;
  readonly #shelves = new Map<string, Shelf>();
  readonly #short = new Set<Shelf>();
  /** From `#nextComing` on, the shelved events that have yet to arrive, in order. */
  #coming: BacklogEvent[] = [];
  #nextComing = 0;
  #arrivedUpTo = 0;
  #droppedUpTo = 0;
  readonly #taken: BacklogUse["taken"][number][] = [];
  readonly #unrecorded: BacklogEvent[] = [];

  /** Undefined if the execution has no backlog. */
  static of(history: readonly HistoryEvent[], reader: BacklogReader | undefined): BacklogEvents | undefined {
    const recorded = history.filter(isFromBacklog);
    return reader || recorded.length > 0 ? new BacklogEvents(recorded, reader) : undefined;
  }

  private constructor(
    recorded: BacklogEvent[],
    private readonly reader: BacklogReader | undefined,
  ) {
    for (const event of recorded.sort((a, b) => a.backlogPosition - b.backlogPosition)) {
      const shelf = this.#shelf(event.name);
      this.#shelve(shelf, event);
      shelf.recordedUpTo = shelf.shelvedUpTo;
    }
  }

  get arrivedUpTo(): number {
    return this.#arrivedUpTo;
  }

  get use(): BacklogUse {
    return { taken: this.#taken, droppedUpTo: this.#droppedUpTo };
  }

  /** The code has made a wait, which can begin at its next yield. */
  expect(name: string): void {
    const shelf = this.#shelf(name);
    if (++shelf.shortfall > 0 && !shelf.isExhausted) this.#short.add(shelf);
  }

  /** Shelves an event for each wait. False if the code must not go on until pages have been fetched. */
  stockUp(): boolean {
    for (const shelf of this.#short) {
      const events = this.reader ? this.reader.read(shelf.name, shelf.shelvedUpTo, shelf.shortfall) : [];
      if (events || !this.canPause) this.#short.delete(shelf);
      if (!events) continue;
      for (const event of events) this.#shelve(shelf, event);
      shelf.isExhausted = shelf.shortfall > 0;
    }
    return this.#short.size === 0;
  }

  /** Lets events arrive as far as the next that a wait may want, and gives its name. Undefined once all have. */
  arrive(upTo: number): string | undefined {
    const next = this.#coming[this.#nextComing];
    if (next && next.backlogPosition < upTo) {
      this.#nextComing++;
      this.#arrivedUpTo = next.backlogPosition + 1;
      return next.name;
    }
    this.#coming = this.#coming.slice(this.#nextComing);
    this.#nextComing = 0;
    this.#arrivedUpTo = upTo;
    return undefined;
  }

  take(name: string): BacklogEvent | undefined {
    const shelf = this.#shelves.get(name.toLowerCase());
    const oldest = shelf?.events.first;
    if (!shelf || !oldest) return undefined;
    const { backlogPosition } = oldest.value;
    if (backlogPosition >= this.#arrivedUpTo || backlogPosition < this.#droppedUpTo) return undefined;
    this.#taken.push({ name, backlogPosition });
    if (backlogPosition >= shelf.recordedUpTo) this.#unrecorded.push(oldest.value);
    return shelf.events.remove(oldest);
  }

  dropArrived(): void {
    this.#droppedUpTo = this.#arrivedUpTo;
  }

  /** The events that were taken and are not yet in history. The caller now puts them there. */
  flush(): BacklogEvent[] {
    return this.#unrecorded.splice(0);
  }

  #shelve(shelf: Shelf, event: BacklogEvent): void {
    const { backlogPosition } = event;
    shelf.events.append(event);
    shelf.shortfall--;
    shelf.shelvedUpTo = backlogPosition + 1;
    if (backlogPosition < this.#arrivedUpTo) return;
    let [low, high] = [this.#nextComing, this.#coming.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if ((this.#coming[middle] as BacklogEvent).backlogPosition < backlogPosition) low = middle + 1;
      else high = middle;
    }
    this.#coming.splice(low, 0, event);
  }

  #shelf(name: string): Shelf {
    const key = name.toLowerCase();
    let shelf = this.#shelves.get(key);
    if (shelf) return shelf;
    shelf = {
      name,
      events: new LinkedList(),
      shortfall: 0,
      shelvedUpTo: 0,
      recordedUpTo: 0,
      isExhausted: false,
    };
    this.#shelves.set(key, shelf);
    return shelf;
  }
}

export function isFromBacklog(event: HistoryEvent): event is BacklogEvent {
  return event.type === "EventRaised" && event.backlogPosition !== undefined;
}
