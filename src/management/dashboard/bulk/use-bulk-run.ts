import { useRef, useState } from "preact/hooks";
import type { BulkActionName } from "../../json/bulk";
import { type ApiError, asApiError } from "../api/errors";
import type { Query } from "../api/paths";
import { useErrand } from "../forms/errand";
import { closeDialog } from "../forms/modal";
import { BULK_ACTIONS, type BulkReport, BulkRun, type BulkScope } from "./bulk-action";
import { tally } from "./bulk-report";

export function describeBreak({ message, mayHaveHappened }: ApiError): string {
  return mayHaveHappened ? `${message} The last batch may have happened, and is not in the count.` : message;
}

interface Controls {
  readonly report: BulkReport | undefined;
  readonly phase: "idle" | "running" | "stopping";
  readonly error: ApiError | undefined;
  /** Also goes on after an error. */
  readonly begin: (options: Query) => void;
  readonly stop: () => void;
  readonly close: () => void;
}

/** The page sends each batch, so leaving the page stops the action. */
export function useBulkRun(
  action: BulkActionName,
  scope: BulkScope,
  onEnd: (report: BulkReport) => void,
): Controls {
  const { verb } = BULK_ACTIONS[action];
  const errand = useErrand();
  const started = useRef<BulkRun>(null);
  const isStopWanted = useRef(false);
  const [report, setReport] = useState<BulkReport>();
  const [phase, setPhase] = useState<Controls["phase"]>("idle");
  const [error, setError] = useState<ApiError>();

  function end(run: BulkRun, why: string): void {
    const ended = run.isOver ? run.report : { ...run.report, stopped: why };
    errand.leaveWord(errand.isFormOpen ? undefined : `${verb}: ${tally(ended)}. ${ended.stopped ?? ""}`);
    onEnd(ended);
    if (errand.isFormOpen) closeDialog();
  }

  async function sendBatches(run: BulkRun): Promise<void> {
    isStopWanted.current = false;
    setPhase("running");
    setError(undefined);
    try {
      while (!run.isOver && !isStopWanted.current && errand.isFormOpen) {
        setReport(run.report);
        await run.sendBatch();
      }
      end(run, errand.isFormOpen ? "You stopped it." : "It stopped when you left the page.");
    } catch (thrown) {
      if (asApiError(thrown).mayHaveHappened) run.report = { ...run.report, hasLostAnswer: true };
      errand.leaveWord(`${verb}: ${tally(run.report)}. ${describeBreak(asApiError(thrown))}`);
      setError(asApiError(thrown));
      setPhase("idle");
    }
  }

  function begin(options: Query): void {
    const run = (started.current ??= new BulkRun(action, scope, options));
    if (!errand.isUnderWay) void errand.run(`${verb}: stopping after this batch.`, () => sendBatches(run));
  }
  function stop(): void {
    isStopWanted.current = true;
    setPhase("stopping");
  }
  const close = (): void => (started.current && error ? end(started.current, error.message) : closeDialog());
  return { report, phase, error, begin, stop, close };
}
