import type { VNode } from "preact";
import type { BulkActionName } from "../../json/bulk";
import type { Query } from "../api/paths";
import { useLoad } from "../api/use-poll";
import { ForceField, RecursiveField, TextField } from "../forms/fields";
import { Modal } from "../forms/modal";
import { count, countOf, visibleId } from "../ui/format";
import { Callout } from "../ui/layout";
import { ReadTrouble } from "../ui/liveness";
import { BULK_ACTIONS, type BulkCount, type BulkReport, type BulkScope, countScope } from "./bulk-action";
import { tally } from "./bulk-report";
import { describeBreak, useBulkRun } from "./use-bulk-run";

const IDS_NAMED = 5;

interface Props {
  readonly action: BulkActionName;
  readonly scope: BulkScope;
  readonly onEnd: (report: BulkReport) => void;
}

/** Shows the count, asks, and then acts.  */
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
      onSubmit={(values) =>
        canBegin && begin({ ...(Object.fromEntries(values) as Query), asOf, most: total })
      }
      onDismiss={isBusy ? undefined : close}
    >
      <ul class="scope">
        {phrasesOf(scope).map((phrase) => (
          <li class="tag">{phrase}</li>
        ))}
      </ul>
      <p class="muted">
        {text} It applies only to {appliesTo} instances.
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
