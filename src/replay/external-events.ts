import type { EventRaised } from "../model/history";
import type { BacklogEvents } from "./backlog-events";
import { type Link, LinkedList } from "./linked-list";

export interface Listener {
  readonly eventName: string;
  receive(event: EventRaised): void;
}

/** A listener's place among those for its name. It leads to its place among all listeners. */
export type Subscription = Link<Link<Listener>>;

interface Slot {
  readonly key: string;
  readonly events: LinkedList<{ readonly event: EventRaised; readonly position: number }>;
  readonly subscriptions: LinkedList<Link<Listener>>;
}

/** Brings external events and waits together. The oldest event goes first, and to the newest wait. */
export class ExternalEvents {
  readonly listeners = new LinkedList<Listener>();
  /** The position that the next event kept will have. */
  position = 0;
  readonly #slots = new Map<string, Slot>();

  /** The events of `backlog` are older than any that is delivered. */
  constructor(
    private readonly matchesCase: boolean,
    readonly backlog?: BacklogEvents,
  ) {}

  deliver(event: EventRaised): void {
    const newest = this.#slots.get(this.#key(event.name))?.subscriptions.last;
    if (newest) this.unsubscribe(newest).receive(event);
    else this.keep(event);
  }

  /** For when an event of the backlog has arrived. It stays there unless a wait is listening. */
  deliverFromBacklog(name: string): void {
    const newest = this.#slots.get(this.#key(name))?.subscriptions.last;
    const event = newest && this.backlog?.take(name);
    if (event) this.unsubscribe(newest).receive(event);
  }

  keep(event: EventRaised): void {
    this.#slot(event.name).events.append({ event, position: this.position++ });
  }

  take(name: string, before = Infinity): EventRaised | undefined {
    return this.backlog?.take(name) ?? this.#takeKept(name, before);
  }

  #takeKept(name: string, before = Infinity): EventRaised | undefined {
    const slot = this.#slots.get(this.#key(name));
    const oldest = slot?.events.first;
    if (!slot || !oldest || oldest.value.position >= before) return undefined;
    slot.events.remove(oldest);
    this.#dropIfEmpty(slot);
    return oldest.value.event;
  }

  /** Removes every event that is kept outside the backlog, and gives them in the order they came. */
  takeAll(): EventRaised[] {
    return this.takeAllWithPositions().map(({ event }) => event);
  }

  takeAllWithPositions(): { readonly event: EventRaised; readonly position: number }[] {
    const kept = [...this.#slots.values()].flatMap((slot) => slot.events.take());
    kept.sort((a, b) => a.position - b.position);
    for (const { event } of kept) this.#takeKept(event.name);
    return kept;
  }

  dropAll(): void {
    this.takeAll();
    this.backlog?.dropArrived();
  }

  subscribe(listener: Listener): Subscription {
    return this.#slot(listener.eventName).subscriptions.append(this.listeners.append(listener));
  }

  unsubscribe(subscription: Subscription): Listener {
    const listener = this.listeners.remove(subscription.value);
    const slot = this.#slot(listener.eventName);
    slot.subscriptions.remove(subscription);
    this.#dropIfEmpty(slot);
    return listener;
  }

  #key(name: string): string {
    return this.matchesCase ? name : name.toLowerCase();
  }

  #slot(name: string): Slot {
    const key = this.#key(name);
    const slot = this.#slots.get(key) ?? { key, events: new LinkedList(), subscriptions: new LinkedList() };
    this.#slots.set(key, slot);
    return slot;
  }

  #dropIfEmpty(slot: Slot): void {
    if (slot.events.size === 0 && slot.subscriptions.size === 0) this.#slots.delete(slot.key);
  }
}
