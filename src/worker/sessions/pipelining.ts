import type { Loaded, StepResult } from "../../step/step";
import type { ClaimedInstance } from "../../store/claimed-instance";
import type { Program } from "../program";
import type { Chain } from "./chain";

/** As many steps as one transaction holds, at four events in two rows each. */
const MOST_HELD_EVENTS = 4 * 48;

/**
 * Whether a step may be acted on before it is stored: it has used only the results of pipelined activities, and
 * asks only for more of those, to be run here. Anything else could be seen, and a crash would then undo its cause.
 */
export function mayRunAhead(
  program: Program,
  chain: Chain,
  instance: ClaimedInstance,
  { inbound, chain: before }: Loaded,
  commit: NonNullable<StepResult["commit"]>,
): boolean {
  const { ledger, events, tasks = [], cancelledTimers = [], cancelledActivities = [] } = commit;
  const outcomeCount = before?.outcomes.length ?? 0;
  if (inbound.length > 0 || outcomeCount === 0 || !chain.areOutcomesPipelined(outcomeCount)) return false;
  if (ledger.run?.end || ledger.outbox.length > 0) return false;
  // A callback's URL must work as soon as an activity has it.
  if (ledger.run?.kind === "orchestration" && ledger.run.replies) return false;
  if (cancelledTimers.length > 0 || cancelledActivities.length > 0) return false;
  if (commit.restart || commit.sideRows || instance.heldEvents.length + events.length > MOST_HELD_EVENTS)
    return false;
  return tasks.every(
    (task) => task.kind === "activity" && !task.viaQueue && program.isPipelined?.(task.item.name),
  );
}
