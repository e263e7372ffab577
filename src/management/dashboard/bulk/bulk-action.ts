import type { BulkActionName, BulkBatchJson, BulkCountJson, BulkSelectionJson } from "../../json/bulk";
import type { Query } from "../api/paths";
import { readParts, sendForPart } from "../api/request";

const LARGEST_SELECTION = 100;
/** The report is kept in the tab's storage. */
const MOST_FAILURES_KEPT = 1000;

export const BULK_ACTIONS = {
  cancel: {
    verb: "Cancel",
    done: "asked to cancel",
    appliesTo: "unfinished",
    text: "Their activities and sub-orchestrations are stopped, and then their catch and finally blocks run. For one that is suspended or on hold, that waits until it can go on, whereas Terminate does not. This cannot be undone.",
  },
  terminate: {
    verb: "Terminate",
    done: "asked to terminate",
    appliesTo: "unfinished",
    text: "They stop where they are, without running their catch or finally blocks. This cannot be undone.",
  },
  rewind: {
    verb: "Rewind",
    done: "asked to rewind",
    appliesTo: "failed",
    text: "The steps that failed run again, and each instance goes on from there.",
  },
  purge: {
    verb: "Purge",
    done: "purged",
    appliesTo: "finished",
    text: "Their status and history are deleted. This cannot be undone.",
  },
} satisfies Record<BulkActionName, unknown>;

export type BulkScope = BulkSelectionJson | { readonly filter: Query; readonly phrases: readonly string[] };

export interface BulkReport extends BulkBatchJson {
  readonly action: BulkActionName;
  /** `failed` has only the first of them. */
  readonly failedCount: number;
  /** What such a batch did is in none of the counts. */
  readonly hasLostAnswer?: boolean;
}

export interface BulkCount {
  readonly total: number;
  readonly isWhole: boolean;
  /** Holds the action to the runs that were counted. */
  readonly asOf?: string;
}

export async function countScope(
  action: BulkActionName,
  scope: BulkScope,
  signal: AbortSignal,
  show: (soFar: BulkCount) => void,
): Promise<BulkCount> {
  if ("instances" in scope) return { total: scope.instances.length, isWhole: true };
  let counted: BulkCount = { total: 0, isWhole: false };
  for await (const { body } of readParts<BulkCountJson>(`bulk/${action}`, { query: scope.filter, signal }))
    show((counted = { ...counted, total: counted.total + body.count, asOf: body.asOf }));
  return { ...counted, isWhole: true };
}

/** One action on many instances, a batch at a time. A batch that throws is sent again by the next call. */
export class BulkRun {
  report: BulkReport;
  isOver = false;
  #continuation: string | undefined;
  #sent = 0;

  constructor(
    action: BulkActionName,
    private readonly scope: BulkScope,
    private readonly options: Query,
  ) {
    this.report = { action, done: 0, skipped: 0, failed: [], failedCount: 0 };
  }

  async sendBatch(): Promise<void> {
    const { scope, report } = this;
    const selected = "instances" in scope ? scope.instances : [];
    const instances = selected.slice(this.#sent, this.#sent + LARGEST_SELECTION);
    const most = Number(this.options.most) - report.done - report.failedCount - (report.leftToParents ?? 0);
    const { body, continuation } = await sendForPart<BulkBatchJson>("POST", `bulk/${report.action}`, {
      continuation: this.#continuation,
      ...("filter" in scope
        ? { query: { ...scope.filter, ...this.options, most } }
        : { query: this.options, json: JSON.stringify({ instances } satisfies BulkSelectionJson) }),
    });
    this.#continuation = continuation;
    if (!continuation) this.#sent += instances.length;
    this.isOver = body.stopped !== undefined || (!continuation && this.#sent >= selected.length);
    this.report = {
      ...report,
      done: report.done + body.done,
      skipped: report.skipped + body.skipped,
      leftToParents: (report.leftToParents ?? 0) + (body.leftToParents ?? 0),
      failed: [...report.failed, ...body.failed].slice(0, MOST_FAILURES_KEPT),
      failedCount: report.failedCount + body.failed.length,
      stopped: body.stopped,
    };
  }
}
