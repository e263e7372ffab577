import type { HistoryEvent } from "../../model/history";
import type { Commit } from "../../step/step";
import { StorageError } from "../../storage/errors";
import { ClaimedInstance } from "../../store/claimed-instance";
import { emptyHead } from "../../store/history-store";
import type { Hub } from "../../store/hub";
import type { NurseryEntry } from "../../store/nursery-rows";
import type { Seat } from "./seat";

/** Spares a wide fan-out being turned into text only to be found too long. */
const MOST_EVENTS = 200;
/** Time spent waiting for the nursery's writes is not age, or a busy account would be given still more to do. */
const MOST_EXCUSED_MS = 15_000;

/** A run that commits to its seat in a nursery until it is promoted, and is like any other from then on. */
export class YoungInstance extends ClaimedInstance {
  private stage: "unbegun" | "young" | "promoted" = "unbegun";
  private dueAt: number;
  private readonly latestDueAt: number;

  constructor(
    hub: Hub,
    private readonly seat: Seat,
    youthMs: number,
  ) {
    // Nothing writes the Instances row before the first commit has brought its ETag.
    super(hub, emptyHead(seat.draft.instanceId), { etag: "", ...seat.draft });
    this.dueAt = hub.system.clock.elapsed() + youthMs;
    this.latestDueAt = this.dueAt + MOST_EXCUSED_MS;
  }

  override get mayHoldForMs(): number {
    return this.stage === "young" ? this.dueAt - this.hub.system.clock.elapsed() : 0;
  }

  /** N1. Whatever lets another process act on the run, such as a message or its end, goes to the History table. */
  override async commit(commit: Commit): Promise<void> {
    if (this.stage === "promoted") return super.commit(commit);
    const { ledger, events, sideRows } = commit;
    const fits = !sideRows && this.historyLength + events.length <= MOST_EVENTS;
    const continuesAsNew = commit.restart === true && this.stage === "young";
    // Watchers, and those who hold a callback's URL, read the History table.
    const hasReaders = ledger.run?.kind === "orchestration" && (ledger.run.stream ?? ledger.run.replies);
    const mayStay = fits && !continuesAsNew && !hasReaders && !ledger.run?.end && ledger.outbox.length === 0;
    if (this.stage === "young" && !mayStay) return this.promote(commit);
    if (!fits) throw new StorageError("conflict", "The run is too large to begin in a nursery.");

    const { clock } = this.hub.system;
    const askedAt = clock.elapsed();
    this.hold(commit);
    const isKept = await this.saveInNursery();
    this.dueAt = Math.min(this.dueAt + clock.elapsed() - askedAt, this.latestDueAt);
    if (!isKept || !mayStay) await this.saveHeld();
  }

  override saveHeld(): Promise<void> {
    return this.stage === "promoted" ? super.saveHeld() : this.promote({ ledger: this.ledger, events: [] });
  }

  private async saveInNursery(): Promise<boolean> {
    const { storeInputsInOrchestrationHistory: keepsInputs } = this.hub.settings;
    const events = keepsInputs ? [...this.heldEvents] : this.heldEvents.map(withoutTaskInput);
    const young: NurseryEntry["young"] = { ledger: this.ledger, events };
    if (this.stage === "young") return this.seat.keep(young);
    this.record = await this.seat.begin(young);
    this.stage = "young";
    return true;
  }

  /** An ordinary first commit. A crash before or after it leaves the run to the nursery's anchor. */
  private async promote(commit: Commit): Promise<void> {
    await super.commit(commit);
    this.stage = "promoted";
    this.seat.promoted();
  }
}

function withoutTaskInput(event: HistoryEvent): HistoryEvent {
  return event.type === "TaskScheduled" ? { ...event, input: undefined } : event;
}
