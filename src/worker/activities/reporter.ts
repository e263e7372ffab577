import { createHash } from "node:crypto";
import { MAX_UNSTORED_BYTES, unstoredBytes } from "../../api/emitted-values";
import type { TaskOutcome } from "../../model/history";
import { nextStamp } from "../../model/message-order";
import type { MessageOf, WorkItem } from "../../model/messages";
import type { CancelTimer } from "../../system/clock";
import { DISPATCH_LOG, errorText } from "../../system/logger";
import type { WorkerContext } from "../context";

/** How long values gather before they are sent. A batch costs a chain one request, and several by way of the queue. */
const GATHER_MS = { first: 50, inChain: 100, byQueue: 250, afterFault: 1000 };

type Report = MessageOf<"progress">;

/** Gives whether the chain has stored the report, or nothing if the queue must take it. */
export type ReportToChain = (report: Report) => Promise<boolean> | undefined;

/**
 * Sends what one delivery of an activity emits to its instance, a batch at a time. A batch is repeated until it is
 * acknowledged, so the sequence has no gap for the outcome to wait at. A crash loses those that were not, and the
 * activity then runs again.
 */
export class Reporter {
  private gathered: string[] = [];
  private gatheredBytes = 0;
  private unacknowledged: Report | undefined;
  private latest: Omit<Report, "values"> | undefined;
  private state:
    | { readonly name: "idle"; readonly gatherMs: number }
    | { readonly name: "gathering"; readonly cancel: CancelTimer }
    | { readonly name: "sending" }
    | { readonly name: "finished" } = { name: "idle", gatherMs: GATHER_MS.first };

  constructor(
    private readonly context: WorkerContext,
    private readonly item: WorkItem,
    private readonly toChain?: ReportToChain,
  ) {}

  /** A late value is dropped in silence: to throw in a stray callback would end the process. */
  readonly emit = (json: string): void => {
    const { state } = this;
    if (state.name === "finished") return;
    const bytes = this.gatheredBytes + unstoredBytes(json);
    if (bytes > MAX_UNSTORED_BYTES)
      throw new RangeError("The activity emits faster than can be stored: the limit of 16 MiB is waiting.");
    this.gathered.push(json);
    this.gatheredBytes = bytes;
    if (state.name === "idle") this.sendAfter(state.gatherMs);
  };

  /** Gives the messages that are left to send, of which the last has the outcome. */
  finish(outcome: TaskOutcome): MessageOf<"outcome" | "progress">[] {
    const { state, unacknowledged } = this;
    if (state.name === "gathering") state.cancel();
    this.state = { name: "finished" };
    if (!this.latest && this.gathered.length === 0)
      return [{ kind: "outcome", executionId: this.item.executionId, outcome }];
    const last = { outcome, ...this.nextReport() };
    return unacknowledged ? [unacknowledged, last] : [last];
  }

  private sendAfter(delayMs: number): void {
    const { hub, background } = this.context;
    const cancel = hub.system.clock.after(delayMs, () => background.add("send progress", this.send()));
    this.state = { name: "gathering", cancel };
  }

  private async send(): Promise<void> {
    const sending = (this.state = { name: "sending" });
    const gatherMs = await this.deliver((this.unacknowledged ??= this.nextReport()));
    if (this.state !== sending) return;
    if (this.unacknowledged || this.gathered.length > 0) this.sendAfter(gatherMs);
    else this.state = { name: "idle", gatherMs };
  }

  /** Gives how long to wait before the next. */
  private async deliver(report: Report): Promise<number> {
    const { queues, system } = this.context.hub;
    const { instanceId, name } = this.item;
    const storing = this.toChain?.(report);
    if (storing) {
      if (await storing) this.unacknowledged = undefined;
      return GATHER_MS.inChain;
    }
    try {
      await queues.sendTo(instanceId, [report]);
      this.unacknowledged = undefined;
      return GATHER_MS.byQueue;
    } catch (error) {
      const fields = { instanceId, name, error: errorText(error) };
      system.logger.warn("An activity's progress will be sent again", fields, DISPATCH_LOG);
      return GATHER_MS.afterFault;
    }
  }

  private nextReport(): Report {
    const { clock, random } = this.context.hub.system;
    const { runId, executionId, taskId, name, attempt } = this.item;
    const stamp = nextStamp(this.latest?.stamp, clock.now(), random);
    const activity = this.latest?.activity ?? {
      name,
      call: shortDigest(`${executionId}-${this.item.firstTaskId}`),
      attempt,
      delivery: shortDigest(stamp.from),
    };
    this.latest = { kind: "progress", stamp, runId, executionId, taskId, activity };
    this.gatheredBytes = 0;
    return { values: this.gathered.splice(0), ...this.latest };
  }
}

/** Browsers read the stream, and must not learn an idempotency key from it. */
function shortDigest(text: string): string {
  return createHash("sha256").update(text).digest("hex").slice(0, 16);
}
