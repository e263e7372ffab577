import type { VNode } from "preact";
import { useRef, useState } from "preact/hooks";
import type { BulkActionName } from "../../json/bulk";
import { type ApiError, asApiError } from "../api/errors";
import type { Query } from "../api/paths";
import { useLoad } from "../api/use-poll";
import { useErrand } from "../forms/errand";
import { ForceField, RecursiveField, TextField } from "../forms/fields";
import { closeDialog, Modal } from "../forms/modal";
import { count, countOf, visibleId } from "../ui/format";
import { Callout } from "../ui/layout";
import { ReadTrouble } from "../ui/liveness";
import {
  BULK_ACTIONS,
  type BulkCount,
  type BulkReport,
  BulkRun,
  type BulkScope,
  countScope,
} from "./bulk-action";
import { tally } from "./bulk-report";

const IDS_NAMED = 5;

interface Props {
  readonly action: BulkActionName;
  readonly scope: BulkScope;
  readonly onEnd: (report: BulkReport) => void;
}

/** Shows the count, asks, and then acts. The page sends each batch, so leaving the page stops it. */
export function BulkForm({ action, scope, onEnd }: Props): VNode {
  const { verb, appliesTo, text } = BULK_ACTIONS[action];
  const counting = useLoad<BulkCount>((signal, show) => countScope(action, scope, signal, show), []);
  const { total = 0, isWhole = false, asOf } = counting.value ?? {};
  const { report, phase, error, begin, stop, close } = useBulkRun(action, scope, onEnd);
  const isBusy = phase !== "idle";
  const canBegin = isWhole && total > 0 && !isBusy;
  const counted = "instances" in scope ? "selected" : appliesTo;

  return (
    <Modal
      title={verb}
      target={isWhole ? countOf(total, `${counted} instance`) : `${counted} instances`}
      onSubmit={(values) => canBegin && begin({ ...(Object.fromEntries(values) as Query), asOf })}
      onDismiss={isBusy ? undefined : close}
    >
      <ul class="scope">
        {phrasesOf(scope).map((phrase) => (
          <li class="tag">{phrase}</li>
        ))}
      </ul>
      <p class="muted">
        {text} Instances that are not {appliesTo} are left as they are.
      </p>
      {action !== "purge" && (
        <fieldset disabled={report !== undefined}>
          <TextField label="Reason" name="reason" />
          {action === "terminate" && <RecursiveField />}
          {action === "rewind" && <ForceField />}
        </fieldset>
      )}
      <ReadTrouble poll={{ ...counting, readAt: undefined }} />
      {report && (
        <progress
          aria-label="Progress"
          max={total}
          value={report.done + report.skipped + report.failedCount}
        />
      )}
      {error && (
        <Callout tone="warning" title="It has paused" role="alert">
          {describeBreak(error)}
        </Callout>
      )}
      <div class="buttons">
        <span class="muted" role="status">
          {!isWhole && `Counting, ${count(total)} so far…`}
          {report && tally(report)}
          {phase === "stopping" && ". Stopping after this batch…"}
        </span>
        <button type="button" autofocus onClick={isBusy ? stop : close}>
          {isBusy ? "Stop" : "Close"}
        </button>
        <button class={action === "rewind" ? "primary" : "danger"} aria-disabled={!canBegin}>
          {error ? "Go on" : `${verb} ${isWhole ? count(total) : "…"}`}
        </button>
      </div>
    </Modal>
  );
}

function phrasesOf(scope: BulkScope): readonly string[] {
  if ("filter" in scope) return scope.phrases.length > 0 ? scope.phrases : ["No filter: the whole task hub"];
  const named = scope.instances.slice(0, IDS_NAMED).map(({ instanceId }) => visibleId(instanceId));
  const others = scope.instances.length - named.length;
  return others > 0 ? [...named, `and ${count(others)} more`] : named;
}

function describeBreak({ message, mayHaveHappened }: ApiError): string {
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

function useBulkRun(action: BulkActionName, scope: BulkScope, onEnd: Props["onEnd"]): Controls {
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
