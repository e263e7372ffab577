import type { BulkFailure, BulkProgress, BulkReport } from "../../api/bulk";
import { UnconfirmedError } from "../../api/request-error";
import { isFault } from "../../storage/errors";
import { errorText } from "../../system/logger";

const MOST_LISTED_FAILURES = 1000;
const LONGEST_MESSAGE = 2000;
/** Each has outlasted the storage client's own retries. */
const STORAGE_FAILURES_IN_A_ROW = 3;

export type Outcome = "done" | "skipped" | "leftToParent";

/** What has become of the runs of one bulk action, and whether it should go on. */
export class Tally {
  /** Why no more runs are to be begun. */
  stopped: string | undefined;
  private readonly counts = { done: 0, skipped: 0, leftToParents: 0, failed: 0 };
  private readonly failures: BulkFailure[] = [];
  private begun = 0;
  private storageFailures = 0;

  get progress(): BulkProgress {
    return { ...this.counts };
  }

  get report(): BulkReport {
    const { counts, failures, stopped } = this;
    return { ...counts, failures, ...(stopped !== undefined && { stopped }) };
  }

  mayBegin(most = Infinity): boolean {
    if (++this.begun > most) this.stopped ??= "More runs match now than were counted. Count them again.";
    return this.begun <= most;
  }

  note(outcome: Outcome): void {
    if (outcome === "leftToParent") this.counts.leftToParents++;
    this.counts[outcome === "done" ? "done" : "skipped"]++;
    if (outcome === "done") this.storageFailures = 0;
  }

  noteFailure(instanceId: string, thrown: unknown): void {
    const error = thrown instanceof UnconfirmedError ? thrown.cause : thrown;
    const doubt = isFault(error, "unavailable") ? " It may have taken effect all the same." : "";
    if (this.counts.failed++ < MOST_LISTED_FAILURES)
      this.failures.push({ instanceId, message: errorText(error).slice(0, LONGEST_MESSAGE) + doubt });
    if (isFault(error, "unavailable", "forbidden") && ++this.storageFailures >= STORAGE_FAILURES_IN_A_ROW)
      this.stopForStorage(error);
  }

  stopForStorage(error: unknown): void {
    this.stopped ??= `Storage is failing: ${errorText(error)}`;
  }
}
