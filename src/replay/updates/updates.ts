import type { EventRaised, HistoryEvent, UpdateAnswered, UpdateReceived } from "../../model/history";
import { isUpdate, replyTo, unheard, type UpdateReply, type UpdateResult } from "../../model/updates";
import { quote } from "../descriptions";
import type { Carried, UpdateNews } from "../episode";
import type { Scheduler } from "../scheduler";
import { Callbacks } from "./callbacks";
import { Conditions } from "./conditions";
import { applied, refusalOf } from "./handlers";
import { type Waiting, WaitingUpdates, wasApplied } from "./waiting-updates";

// An update is an arrival like any other, and is applied when the code is at rest and has a handler for it. Only then
// is `validate` asked, and replay reads its verdict from an `UpdateAnswered` row. An update that is refused in the
// episode that brought it leaves no row at all. Replay skips every refused update, so none may run the code or have
// its conditions asked.

const MOST_NAMED_HANDLERS = 3;
const LONGEST_RECORDED_REASON = 1000;

/** The code, when it is at rest. */
export interface RestingCode {
  readonly df: { isReplaying: boolean; currentUtcDateTime: Date };
  proceed(): void;
  interject(work: () => void): void;
}

/** An execution's updates, callbacks and conditions. One that uses none of them has no such object. */
export class Updates {
  readonly waiting = new WaitingUpdates();
  readonly callbacks: Callbacks;
  readonly conditions: Conditions;
  /** For the recorded updates that replay has yet to reach. */
  readonly #verdicts = new Map<UpdateReceived, { readonly episode: number; readonly row: UpdateAnswered }>();
  /** Those that this episode has brought. */
  readonly #fresh = new Set<UpdateReceived>();
  #leftOut = new Set<HistoryEvent>();
  #rows: UpdateAnswered[] = [];
  /** By `updateId`. */
  readonly #replies = new Map<string, UpdateReply>();

  private constructor(private readonly scheduler: Scheduler) {
    this.callbacks = new Callbacks(scheduler);
    this.conditions = new Conditions(scheduler);
  }

  static of(scheduler: Scheduler): Updates {
    return (scheduler.updates ??= new Updates(scheduler));
  }

  /** Reads the rows that come after the place at which replay needs them. */
  static recall(scheduler: Scheduler, history: readonly HistoryEvent[]): void {
    const latest = new Map<string, UpdateReceived>();
    let episode = 0;
    for (const event of history) {
      if (event.type === "OrchestratorStarted") episode++;
      else if (event.type === "CallbackCreated") Updates.of(scheduler).callbacks.recall(event);
      else if (isUpdate(event)) latest.set(event.updateId, event);
      else if (event.type === "UpdateAnswered") {
        const update = latest.get(event.updateId);
        if (update) Updates.of(scheduler).#verdicts.set(update, { episode, row: event });
      }
    }
  }

  /** Comes before `deliver`, which has to wait while the run is suspended. Gives whether there is anything to deliver. */
  admit(update: UpdateReceived): boolean {
    if (this.scheduler.isLive) this.#admitNew(update);
    else this.#admitRecorded(update);
    return this.waiting.has(update);
  }

  deliver(update: UpdateReceived, isAfterExit: boolean): void {
    const { position, backlog } = this.scheduler.events;
    this.waiting.deliver(update, { events: position, backlog: backlog?.arrivedUpTo ?? 0, isAfterExit });
  }

  /** What must happen before the next arrival. The code hears what one update has changed before the next is applied. */
  next(code: RestingCode): (() => void) | undefined {
    const { conditions, scheduler } = this;
    if (conditions.areDue) return () => conditions.settleOne() && code.proceed();
    for (const waiting of this.waiting.ready) {
      // A deploy may have added the handler, which then comes sooner in replay than it did at first.
      const isDue = scheduler.isLive || (waiting.appliedIn ?? Infinity) <= scheduler.episodesBegun;
      if (isDue) return () => this.#apply(waiting, code);
    }
    return undefined;
  }

  /** For `continueAsNew`: the kept events, with the updates that the next execution is to answer in their places. */
  carry(events: readonly { readonly event: EventRaised; readonly position: number }[]): Carried[] {
    const carried = events.map(({ event, position }) => ({ position, item: event as Carried }));
    for (const { update, place } of this.waiting.unanswered) {
      if (update.type === "CallbackReceived" || !place) continue;
      if (place.isAfterExit || this.waiting.handlersOf(update))
        carried.push({ position: place.events - 0.5, item: { update, afterBacklog: place.backlog } });
      else this.#answer(update, unheard(`The instance had no handler for the update ${quote(update.name)}.`));
    }
    return carried.sort((a, b) => a.position - b.position).map(({ item }) => item);
  }

  /** For code that has ended while its work has not, which nobody should have to wait for. */
  turnAway(isContinuing: boolean): void {
    this.callbacks.closeAll();
    if (isContinuing) return;
    for (const { update } of this.waiting.unanswered)
      if (update.type === "UpdateReceived") this.#answer(update, { outcome: "late" });
    this.waiting.dropUnanswered();
  }

  describeWaits(): string[] {
    const unhandled = [...this.waiting.unhandled.values()].flatMap((early) => {
      const last = early.at(-1);
      return last && last.appliedIn === undefined
        ? `a handler for the update ${quote(last.update.name)}`
        : [];
    });
    return [
      ...unhandled.slice(0, MOST_NAMED_HANDLERS),
      ...counted(this.conditions.waiting.size, "condition"),
      ...counted(this.callbacks.open.size, "callback"),
    ];
  }

  /** Ends the episode. */
  flush(): UpdateNews {
    const { created, changes } = this.callbacks.flush();
    const news = {
      leftOut: this.#leftOut,
      rows: [...this.#rows, ...created],
      replies: [...this.#replies.values()],
    };
    [this.#leftOut, this.#rows] = [new Set(), []];
    this.#replies.clear();
    this.#fresh.clear();
    return { callbacks: changes, ...news };
  }

  #admitRecorded(update: UpdateReceived): void {
    const verdict = this.#verdicts.get(update);
    this.#verdicts.delete(update);
    if (!verdict || wasApplied(verdict.row))
      this.waiting.add(update, verdict?.episode, verdict?.row.timestamp);
  }

  #admitNew(update: UpdateReceived): void {
    const { waiting } = this;
    // The worker has looked for a reply, but before this episode began.
    if (waiting.hasCopyOf(update) || this.#replies.has(update.updateId))
      return void this.#leftOut.add(update);
    this.#fresh.add(update);
    const refusal = update.type === "UpdateReceived" && waiting.refusal;
    if (update.refusal) this.#answer(update, { outcome: "refused", failure: update.refusal });
    else if (refusal) this.#answer(update, refusal);
    else waiting.add(update);
  }

  #apply(waiting: Waiting, code: RestingCode): void {
    const { scheduler } = this;
    const { update, appliedAt = scheduler.now } = waiting;
    const isNew = waiting.appliedIn === undefined;
    this.waiting.remove(waiting);
    const handlers = update.type === "UpdateReceived" && this.waiting.handlersOf(update);
    if (!handlers) return this.#settleCallback(update, isNew, code);
    const refusal = isNew && refusalOf(scheduler, handlers, update);
    if (refusal) return this.#answer(update, refusal);
    this.conditions.noteArrival();
    code.interject(() => {
      // A rewind holds back the updates that followed its cut. They have logged, emitted and told the time already.
      const { df } = code;
      const { currentUtcDateTime } = df;
      df.isReplaying = !isNew;
      if (appliedAt < scheduler.now) df.currentUtcDateTime = new Date(appliedAt);
      const result = applied(scheduler, handlers, update);
      df.isReplaying = !scheduler.isLive;
      df.currentUtcDateTime = currentUtcDateTime;
      if (isNew) this.#answer(update, result);
    });
  }

  /** The sender learns the outcome from the callback's own reply. */
  #settleCallback(post: UpdateReceived, isNew: boolean, code: RestingCode): void {
    const { scheduler } = this;
    const task = this.callbacks.open.get(post.name);
    if (isNew) this.#record(post, { outcome: task ? "applied" : "unheard" });
    if (!task) return;
    this.conditions.noteArrival();
    scheduler.agenda.run(() => task.receive(post, scheduler));
    code.proceed();
  }

  #answer(update: UpdateReceived, result: UpdateResult): void {
    this.#replies.set(update.updateId, replyTo(update, result));
    const reason = "failure" in result ? result.failure.errorMessage : undefined;
    this.#record(update, { outcome: result.outcome, reason: reason?.slice(0, LONGEST_RECORDED_REASON) });
  }

  #record(update: UpdateReceived, verdict: Pick<UpdateAnswered, "outcome" | "reason">): void {
    if (this.#fresh.has(update) && !wasApplied(verdict)) return void this.#leftOut.add(update);
    const { updateId } = update;
    this.#rows.push({ type: "UpdateAnswered", timestamp: this.scheduler.now, updateId, ...verdict });
  }
}

function counted(count: number, noun: string): string[] {
  if (count === 0) return [];
  return [count === 1 ? `a ${noun}` : `${count} ${noun}s`];
}
