// What cancel, terminate, rewind and purge share when they are given filters or several ids.
import type { Command } from "commander";
import type { BulkAction, BulkReport, BulkRunOptions } from "../../api/bulk";
import { RequestError } from "../../api/request-error";
import { BULK_ACTIONS, hasCondition, type Target, toSelection } from "../../client/bulk/targets";
import { EXIT } from "../process-life";
import { confirm, counted, print, printJson, remark, withProgress } from "../terminal";
import { type FilterOptions, toFilter, withFilterOptions } from "./filter-options";
import { type HubOptions, onHub } from "./hub-command";

export interface BulkOptions
  extends HubOptions, FilterOptions, Pick<BulkRunOptions, "reason" | "recursive" | "force"> {
  readonly all?: boolean;
  readonly dryRun?: boolean;
  readonly yes?: boolean;
}

/** The verb, and the kind of instance to which the action applies. */
const WORDS: Record<BulkAction, readonly [verb: string, kind: string]> = {
  cancel: ["Cancel", "unfinished"],
  terminate: ["Terminate", "unfinished"],
  rewind: ["Rewind", "failed"],
  purge: ["Delete", "finished"],
};

const NOTHING_DONE: BulkReport = { done: 0, skipped: 0, leftToParents: 0, failed: 0, failures: [] };

export function withBulkOptions(command: Command, action: BulkAction): Command {
  return withFilterOptions(command)
    .argument("[instance-ids...]")
    .option("--all", `every ${WORDS[action][1]} instance`)
    .option("--dry-run", "with filters, --all or several ids: only count")
    .option("-y, --yes", "do not ask");
}

/** Gives the id if the command is about one instance. */
export function checkTarget(
  action: BulkAction,
  ids: readonly string[],
  options: BulkOptions,
): string | undefined {
  if ([ids.length > 0, hasCondition(toFilter(options)), options.all].filter(Boolean).length !== 1)
    refuse("Give an id, or filters, or --all.");
  if (ids.length === 1 && options.dryRun) refuse("--dry-run goes with filters, --all or several ids.");
  const misfit = options.status?.find((status) => !BULK_ACTIONS[action].statuses.includes(status));
  if (misfit) refuse(`Filters ${action} only ${WORDS[action][1]} instances, and so none that is ${misfit}.`);
  return ids.length === 1 ? ids[0] : undefined;
}

/** Counts, asks, acts and reports. */
export function actOnMany(action: BulkAction, ids: readonly string[], options: BulkOptions): Promise<void> {
  const target: Target = ids.length > 0 ? { selection: toSelection(ids) } : { filter: toFilter(options) };
  return onHub(options, async (client, hubName) => {
    const plan = await withProgress((report) =>
      client.bulk.plan(action, target, { onProgress: (count) => report(`Counted ${count} so far`) }),
    );
    const [verb, kind] = WORDS[action];
    const what = `${counted(plan.count, `${kind} instance`)} ${action === "purge" ? "from" : "in"} the task hub ${hubName}`;
    if (options.dryRun) {
      const line = `Would ${verb.toLowerCase()} ${what}.`;
      return options.json ? printJson({ instancesMatched: plan.count }) : print([line]);
    }
    if (!options.yes && plan.count === 0) return printReport(action, NOTHING_DONE, options);
    if (!options.yes && !(await mayGoAhead(`${verb} ${what}?`))) return EXIT.cancelled;

    const interrupted = new AbortController();
    process.once("SIGINT", () => interrupted.abort());
    const { reason, recursive, force } = options;
    const outcome = await withProgress((report) =>
      plan.run({
        reason,
        recursive,
        force,
        signal: interrupted.signal,
        onProgress: ({ done, failed }) => report(`${done} of ${plan.count} done, ${failed} failed`),
      }),
    );
    await printReport(action, outcome, options);
    if (outcome.stopped === undefined) return outcome.failed > 0 ? EXIT.failed : EXIT.done;
    const isInterrupted = interrupted.signal.aborted;
    remark(isInterrupted ? "Interrupted." : outcome.stopped);
    remark("Run the same command to carry on.");
    return isInterrupted ? EXIT.cancelled : EXIT.failed;
  });
}

export async function mayGoAhead(question: string): Promise<boolean> {
  if (!process.stdin.isTTY) refuse(`${question} There is no terminal to ask on, so add --yes.`);
  const agreed = await confirm(question);
  if (!agreed) remark("Nothing was changed.");
  return agreed;
}

export function refuse(message: string): never {
  throw new RequestError("invalid", message);
}

function printReport(action: BulkAction, report: BulkReport, { json }: HubOptions): Promise<void> {
  const { done, skipped, leftToParents, failed, failures, stopped } = report;
  if (json) {
    return printJson({
      [action === "purge" ? "instancesDeleted" : "instancesAccepted"]: done,
      ...(skipped > 0 && { skipped }),
      ...(leftToParents > 0 && { leftToParents }),
      ...(failed > 0 && { failed, failures }),
      stopped,
    });
  }
  const changed = skipped - leftToParents;
  const lines = [
    action === "purge"
      ? `Deleted ${counted(done, "instance")}.`
      : `Stored the ${action} request for ${counted(done, "instance")}.`,
    changed > 0 && `Skipped ${changed}: not ${WORDS[action][1]}, gone, or later than the count.`,
    leftToParents > 0 &&
      `Skipped ${counted(leftToParents, "sub-orchestration")}, which stay failed until their parents are rewound.`,
    failed > 0 &&
      `Failed on ${failed}${failed > failures.length ? `, of which the first ${failures.length}` : ""}:`,
    ...failures.map(({ instanceId, message }) => `  '${instanceId}': ${message}`),
  ];
  return print(lines.filter((line) => line !== false));
}
