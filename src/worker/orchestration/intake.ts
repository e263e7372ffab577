import { isSameCall } from "../../model/claims";
import type { Arrival } from "../../model/history";
import { isRecording, type Run } from "../../model/ledger";
import { admit, isDuplicate, takeEarly } from "../../model/message-order";
import { EVERYTHING, type MessageOf, type StampedMessage } from "../../model/messages";
import type { Parcel } from "../sessions/change";
import type { StoredInstance } from "../sessions/stored-instance";

const LOST_MESSAGE = "possibly a message that was deleted from storage";

export interface Termination {
  readonly reason?: string;
  readonly recursive?: boolean;
}

export type Answer = MessageOf<"outcome" | "response">;

/** Sorts one step's messages for an orchestration into what is new, and what is a duplicate or unwanted. */
export class Intake {
  termination: Termination | undefined;
  isNudged = false;
  /** Only the history can tell which of these are new. Each has kept its place among the arrivals. */
  readonly answers: { readonly parcel: Parcel; readonly answer: Answer; readonly place: number }[] = [];
  private readonly places: (Arrival | undefined)[] = [];
  private readonly run: Run | undefined;

  /** An early message that has waited `windowMs` is taken without its predecessor. */
  constructor(
    private readonly instance: StoredInstance,
    private readonly parcels: readonly Parcel[],
    windowMs: number,
  ) {
    this.run = instance.currentRun;
    for (const parcel of parcels) if (parcel.verdict !== "tooEarly") this.take(parcel);
    if (!this.hasNews) return;
    for (const message of takeEarly(instance.ledger.order, windowMs)) this.apply(message);
  }

  get hasNews(): boolean {
    return this.parcels.some(({ verdict }) => verdict === "recorded");
  }

  get arrivals(): Arrival[] {
    return this.places.filter((arrival) => arrival !== undefined);
  }

  accept({ parcel, place }: Intake["answers"][number], arrival: Arrival): void {
    parcel.verdict = "recorded";
    this.places[place] = arrival;
  }

  private take(parcel: Parcel): void {
    const { order } = this.instance.ledger;
    for (const message of parcel.messages) {
      if (message.kind === "outcome" || message.kind === "response") {
        this.answers.push({ parcel, answer: message, place: this.places.push(undefined) - 1 });
      } else if (message.kind === "terminateChild") {
        if (this.run?.end || !isSameCall(this.run?.parent, message.parent)) continue;
        parcel.verdict = "recorded";
        this.termination ??= { reason: message.reason, recursive: true };
      } else if ("stamp" in message && this.wants(message) && !isDuplicate(order, message.stamp)) {
        parcel.verdict = "recorded";
        for (const ready of admit(order, message)) this.apply(ready);
      }
    }
  }

  private wants(message: StampedMessage): boolean {
    if (message.kind === "nudge") return this.instance.hasHistory && !this.instance.record?.purging;
    return "runId" in message && this.run?.runId === message.runId && isRecording(this.run);
  }

  private apply(message: StampedMessage): void {
    const { run } = this;
    if (message.kind === "nudge") return this.takeOver(message.recovers);
    if (!run || !this.wants(message) || this.termination) return;
    const timestamp = Math.floor(message.stamp.seq / 1000);
    if (message.kind === "event") {
      this.places.push({ type: "EventRaised", timestamp, name: message.name, input: message.input });
    } else if (run.end) {
      return;
    } else if (message.kind === "terminate") {
      this.termination = message;
    } else if (message.kind === "suspend" && run.status !== "Suspended") {
      this.places.push({ type: "ExecutionSuspended", timestamp, reason: message.reason });
      run.status = "Suspended";
      run.output = message.reason;
    } else if (message.kind === "resume" && run.status === "Suspended") {
      this.places.push({ type: "ExecutionResumed", timestamp, reason: message.reason });
      run.status = run.opening ? "Pending" : "Running";
      run.output = message.reason;
    }
  }

  private takeOver(anchorId: string | undefined): void {
    this.isNudged = true;
    if (anchorId === undefined) return;
    if (anchorId === EVERYTHING) return this.takeOverEverything();
    const { anchors } = this.instance.ledger;
    const ids = anchors[anchorId] ?? [];
    if (this.run && ids.length > 0) this.run.lost = [...(this.run.lost ?? []), ...ids];
    delete anchors[anchorId];
  }

  private takeOverEverything(): void {
    const { run } = this;
    if (!run || !isRecording(run) || run.opening) return;
    run.lost = [[0, run.actionCount - 1]];
    // Events, and answers from children and entities, cannot be asked for again.
    if (!run.end && !run.waitingFor.includes(LOST_MESSAGE))
      run.waitingFor = [...run.waitingFor, LOST_MESSAGE];
  }
}
