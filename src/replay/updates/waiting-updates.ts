import type { UpdateHandlers } from "../../api/update";
import type { UpdateAnswered, UpdateReceived } from "../../model/history";
import { textLength, type UpdateResult, waitingRefusal } from "../../model/updates";

export interface Waiting {
  readonly update: UpdateReceived;
  /** Counts the execution's updates, in the order they came. */
  readonly number: number;
  /** The episode in which it was applied, if the history shows that it was. */
  readonly appliedIn: number | undefined;
  /** That episode's time. */
  readonly appliedAt: number | undefined;
  /** Set once it has reached the code: how many kept events, and how much of the backlog, came before it. */
  place?: { readonly events: number; readonly backlog: number; readonly isAfterExit: boolean };
}

/** The updates that have arrived and have yet to be applied, and the handlers that they wait for. */
export class WaitingUpdates {
  /** Those that have a handler, or are for a callback, in order. */
  ready = new Set<Waiting>();
  /** By name in lower case. */
  readonly unhandled = new Map<string, Waiting[]>();
  readonly #handlers = new Map<string, { readonly name: string; readonly handlers: UpdateHandlers }>();
  readonly #all = new Map<UpdateReceived, Waiting>();
  /** Those whose callers have had no answer, by `identityOf`. */
  readonly #unanswered = new Map<string, Waiting>();
  #textLength = 0;
  #count = 0;

  get unanswered(): Waiting[] {
    return [...this.#unanswered.values()];
  }

  /** Why no other may join them. */
  get refusal(): UpdateResult | undefined {
    return waitingRefusal(this.#unanswered.size, this.#textLength);
  }

  get handledNames(): string[] {
    return Array.from(this.#handlers.values(), ({ name }) => name);
  }

  handlersOf({ name }: UpdateReceived): UpdateHandlers | undefined {
    return this.#handlers.get(name.toLowerCase())?.handlers;
  }

  /** Replaces any earlier handlers of the name. */
  handle(name: string, handlers: UpdateHandlers): void {
    const key = name.toLowerCase();
    this.#handlers.set(key, { name, handlers });
    const early = this.unhandled.get(key);
    if (!early) return;
    this.unhandled.delete(key);
    this.ready = new Set([...this.ready, ...early].sort((a, b) => a.number - b.number));
  }

  has(update: UpdateReceived): boolean {
    return this.#all.has(update);
  }

  hasCopyOf(update: UpdateReceived): boolean {
    return this.#unanswered.has(identityOf(update));
  }

  add(update: UpdateReceived, appliedIn?: number, appliedAt?: number): void {
    const waiting = { update, number: this.#count++, appliedIn, appliedAt };
    this.#all.set(update, waiting);
    if (appliedIn !== undefined) return;
    this.#unanswered.set(identityOf(update), waiting);
    this.#textLength += textLength(update);
  }

  /** Does nothing to one that has been removed. */
  deliver(update: UpdateReceived, place: Waiting["place"]): void {
    const waiting = this.#all.get(update);
    if (!waiting) return;
    waiting.place = place;
    if (update.type === "CallbackReceived" || this.handlersOf(update)) return void this.ready.add(waiting);
    const key = update.name.toLowerCase();
    const others = this.unhandled.get(key);
    if (others) others.push(waiting);
    else this.unhandled.set(key, [waiting]);
  }

  /** For one that is ready. */
  remove(waiting: Waiting): void {
    const { update, appliedIn } = waiting;
    this.#all.delete(update);
    this.ready.delete(waiting);
    if (appliedIn !== undefined) return;
    this.#unanswered.delete(identityOf(update));
    this.#textLength -= textLength(update);
  }

  /** Their callers are told that the run has finished, so a rewind must not apply them. */
  dropUnanswered(): void {
    for (const waiting of this.unanswered) this.remove(waiting);
    for (const [key, early] of this.unhandled) {
      const applied = early.filter(({ appliedIn }) => appliedIn !== undefined);
      if (applied.length > 0) this.unhandled.set(key, applied);
      else this.unhandled.delete(key);
    }
  }
}

export function wasApplied({ outcome }: Pick<UpdateAnswered, "outcome">): boolean {
  return outcome === "applied" || outcome === "failed";
}

/** Only the first POST to a callback can settle it, so no other need wait. */
function identityOf({ type, name, updateId }: UpdateReceived): string {
  return `${type} ${type === "CallbackReceived" ? name : updateId}`;
}
