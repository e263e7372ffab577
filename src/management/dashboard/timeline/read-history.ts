import type { HistoryEventJson, HistoryJson } from "../../json/history";
import { instancePath, type Query } from "../api/paths";
import { ifFound, read } from "../api/request";
import { type PlacedEvent, Steps } from "./steps";

/** Longer values are read when their step is selected. */
const SLICE = { top: 5000, maxValueLength: 1000 };

function readSlice(instanceId: string, query: Query, signal: AbortSignal): Promise<HistoryJson | null> {
  return ifFound(read(instancePath(instanceId, "/history"), { query, signal }));
}

/** Adds the events that `known` lacks, or starts afresh for another execution. Yields after each slice. */
export async function* readNewSteps(
  instanceId: string,
  known: Steps,
  signal: AbortSignal,
): AsyncGenerator<Steps> {
  for (let steps = known; ;) {
    const from = steps.eventCount;
    const slice = await readSlice(instanceId, { ...SLICE, from }, signal);
    if (!slice) return;
    if (slice.executionId !== steps.executionId) {
      // The instance has continued as new, or its id has been reused.
      steps = new Steps(slice.executionId);
      if (from > 0) continue;
    }
    steps.add(await withWholeEntityMessages(instanceId, steps, slice.events, signal));
    yield steps;
    if (steps.eventCount >= slice.length || slice.events.length === 0) return;
  }
}

/** A message to or from an entity is JSON that says what it is, and so is of no use once it has been cut. */
async function withWholeEntityMessages(
  instanceId: string,
  steps: Steps,
  events: readonly HistoryEventJson[],
  signal: AbortSignal,
): Promise<readonly HistoryEventJson[]> {
  if (!steps.callsEntities && !events.some(({ type }) => type === "EventSent")) return events;
  const isCut = ({ type, truncated }: HistoryEventJson): boolean =>
    truncated === true && (type === "EventSent" || type === "EventRaised");
  const first = events.findIndex(isCut);
  if (first < 0) return events;
  const top = events.findLastIndex(isCut) - first + 1;
  const whole = await readSlice(instanceId, { from: steps.eventCount + first, top }, signal);
  if (whole?.executionId !== steps.executionId) return events;
  return events.map((event, index) => (isCut(event) && whole.events[index - first]) || event);
}

export async function readWhole(
  instanceId: string,
  { executionId }: Steps,
  event: PlacedEvent,
  signal: AbortSignal,
): Promise<HistoryEventJson> {
  if (!event.truncated) return event;
  const slice = await readSlice(instanceId, { from: event.position, top: 1 }, signal);
  return (slice?.executionId === executionId && slice.events[0]) || event;
}
