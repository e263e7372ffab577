import type { VNode } from "preact";
import { count } from "../ui/format";
import { Callout } from "../ui/layout";
import { InstanceLink } from "../ui/links";
import { BULK_ACTIONS, type BulkReport } from "./bulk-action";

export function tally({ action, done, skipped, failedCount }: BulkReport): string {
  const parts = [`${count(done)} ${BULK_ACTIONS[action].done}`];
  if (skipped > 0) parts.push(`${count(skipped)} skipped`);
  if (failedCount > 0) parts.push(`${count(failedCount)} failed`);
  return parts.join(", ");
}

export function BulkReportView({ report, onDismiss }: { report: BulkReport; onDismiss: () => void }): VNode {
  const { skipped, leftToParents = 0, failed, failedCount, stopped, hasLostAnswer } = report;
  const isWell = failedCount === 0 && stopped === undefined;
  return (
    <section class="bulk-report" aria-label="Report">
      <Callout tone={isWell ? "good" : "warning"} title={tally(report)} role="status">
        {stopped !== undefined && <p>It did not reach the end. {stopped}</p>}
        {hasLostAnswer && <p>The answer to a batch was lost, so it may have done more than this.</p>}
        {leftToParents > 0 && (
          <p>
            Skipped: {count(leftToParents)} whose parent has failed too. They stay failed until it is rewound.
          </p>
        )}
        {skipped > leftToParents && (
          <p>
            Skipped: {count(skipped - leftToParents)} gone, replaced, changed since the count, or in another
            status.
          </p>
        )}
        {failedCount > failed.length && <p>These are the first {count(failed.length)} that failed.</p>}
        {failedCount > 0 && (
          <ul tabIndex={0} aria-label="Failed">
            {failed.map(({ instanceId, message }) => (
              <li>
                <InstanceLink id={instanceId} /> {message}
              </li>
            ))}
          </ul>
        )}
      </Callout>
      <button class="link" onClick={onDismiss}>
        Dismiss
      </button>
    </section>
  );
}
