import type { BacklogChange, BacklogEvent, BacklogUse } from "../../model/event-backlog";
import type { Arrival } from "../../model/history";
import type { OrchestrationRun } from "../../model/orchestration-run";
import { isEntityResponse } from "../../replay/tasks/entity-requests";
import type { OrchestrationStep, Progress } from "./stages";

// When the events that wait for an execution leave the ledger for the run's backlog.

const MOST_EVENTS_IN_A_LEDGER = 16;
/** In characters. A little more would put the ledger in a blob. */
const MOST_TEXT_IN_A_LEDGER = 24_000;
const FIRST_FORMAT_WITH_BACKLOGS = 2;
const UNUSED: BacklogUse = { taken: [], droppedUpTo: 0 };

/** Moves the opening's events to the backlog, if they are many or it has older ones. `use` is the last execution's. */
export function withEventsInBacklog(
  step: OrchestrationStep,
  before: Progress,
  use: BacklogUse = UNUSED,
): Progress {
  const { opening, eventBacklog: backlog } = before.run;
  if (!opening || (!backlog && (step.format < FIRST_FORMAT_WITH_BACKLOGS || isShort(opening.arrivals))))
    return before;
  const added: BacklogEvent[] = [];
  const arrivals: Arrival[] = [];
  for (const arrival of opening.arrivals) {
    if (arrival.type !== "EventRaised") arrivals.push(arrival);
    else if (!isEntityResponse(arrival.name)) {
      const backlogPosition = (backlog?.end ?? 0) + added.length;
      added.push({ backlogPosition, ...arrival });
      if (arrivals.at(-1)?.type === "BacklogArrived") arrivals.pop();
      arrivals.push({ type: "BacklogArrived", timestamp: arrival.timestamp, upTo: backlogPosition + 1 });
    }
  }
  const run = { ...before.run, opening: { ...opening, arrivals } };
  const isChanged = added.length > 0 || use.taken.length > 0 || use.droppedUpTo > 0;
  return isChanged ? { backlogChange: { added, ...use }, ...before, run } : { ...before, run };
}

/** The run, once `change` has been made to its backlog. There is no `root` if that has left it empty. */
export function withBacklog(
  run: OrchestrationRun,
  change: BacklogChange,
  root: string | undefined,
): OrchestrationRun {
  const { opening, eventBacklog: backlog } = run;
  if (root) return { ...run, eventBacklog: { root, end: (backlog?.end ?? 0) + change.added.length } };
  const arrivals = opening?.arrivals.filter(({ type }) => type !== "BacklogArrived") ?? [];
  return { ...run, eventBacklog: undefined, opening: { ...opening, arrivals } };
}

function isShort(arrivals: readonly Arrival[]): boolean {
  const events = arrivals.filter((arrival) => arrival.type === "EventRaised");
  const length = events.reduce(
    (sum, { name, input = "", parsed = "" }) => sum + name.length + input.length + parsed.length,
    0,
  );
  return events.length <= MOST_EVENTS_IN_A_LEDGER && length <= MOST_TEXT_IN_A_LEDGER;
}
