import type { EntityAddress } from "../model/entity-protocol";
import { type HistoryEvent, MICROSOFT_FORMAT, type ParentLink, type Payload } from "../model/history";
import type { InstanceRecord } from "../model/instance-record";
import { OpenTasks } from "../model/open-tasks";
import type { Run } from "../model/run";
import { tolerating } from "../storage/errors";
import { readTags } from "../store/instance-rows";
import { escapeKey, eventRowKey } from "../store/keys";
import type { TakeoverContext } from "./context";
import { readRequest } from "./microsoft-formats";
import { readOutline } from "./outline";
import { START_POSITION } from "./records";
import { digest } from "./stamps";

/**
 * What Microsoft's engine committed of one orchestration, which no longer changes. That engine sends before it
 * commits, so a message that is not accounted for here comes from an episode that Perdure will run again.
 */
export interface MicrosoftCommits {
  /** Of the history or, before the first commit, of the row. */
  readonly executionId: string | undefined;
  readonly version: string | undefined;
  /** Only while the instance has not ended. */
  readonly parent: ParentLink | undefined;
  readonly open: OpenTasks;
  /** The ids of its requests to entities, each with the locks that it asks for, if any. */
  readonly requests: ReadonlyMap<string, readonly EntityAddress[] | undefined>;
  /** The `fingerprint` of each event, suspension and resumption. */
  readonly recorded: ReadonlySet<string>;
  /** What a crash of that engine has left undone. */
  readonly owes: "episode" | "status" | undefined;
}

/** The episodes that Microsoft's engine recorded, which come first. */
export function microsoftEvents(events: readonly HistoryEvent[]): readonly HistoryEvent[] {
  const ours = events.findIndex(
    (event) => event.type === "OrchestratorStarted" && event.format !== MICROSOFT_FORMAT,
  );
  return ours === -1 ? events : events.slice(0, ours);
}

export function fingerprint(timestamp: number, name: string, content: Payload): string {
  return digest(JSON.stringify([timestamp, name, content]));
}

export async function readMicrosoftCommits(
  context: TakeoverContext,
  instanceId: string,
): Promise<MicrosoftCommits> {
  const { hub } = context;
  const [head, record] = await Promise.all([hub.history.readHead(instanceId), hub.instances.get(instanceId)]);
  const { run } = head.ledger;
  const events = microsoftEvents(await readOutline(context, head));
  const isUntouched = run !== undefined && head.columns.PerdureLedger === undefined;
  if (isUntouched && !record && run.parent) await addRow(context, instanceId, run, events);

  const requests = new Map<string, readonly EntityAddress[] | undefined>();
  const recorded = new Set<string>();
  for (const event of events) {
    const request = event.type === "EventSent" && event.name !== "release" && readRequest(event.input);
    if (request) requests.set(request.id, request.lockset ?? undefined);
    else if (event.type === "EventRaised")
      recorded.add(fingerprint(event.timestamp, event.name, event.input));
    else if (event.type === "ExecutionSuspended" || event.type === "ExecutionResumed") {
      recorded.add(fingerprint(event.timestamp, event.type, event.reason));
    }
  }
  const isCutShort =
    head.columns.IsCheckpointComplete === false && !run?.end && record?.executionId !== head.executionId;
  return {
    executionId: run?.executionId ?? record?.executionId,
    version: run?.version,
    parent: run?.end ? undefined : run?.parent,
    open: new OpenTasks(events),
    requests,
    recorded,
    owes: !isUntouched ? undefined : isCutShort ? "episode" : isBehind(record, run) ? "status" : undefined,
  };
}

function isBehind(record: InstanceRecord | undefined, run: Run): boolean {
  if (!record?.inherited || record.runId !== run.runId) return false;
  return record.status !== run.status || record.executionId !== run.executionId;
}

/**
 * A child gets its row only after its first commit, and a history without one would pass for a purged
 * instance's. A crash before this write brings back the message that led here.
 */
async function addRow(
  { hub, tags, historyTable }: TakeoverContext,
  instanceId: string,
  run: Run,
  events: readonly HistoryEvent[],
): Promise<void> {
  const start = await historyTable.get(escapeKey(instanceId), eventRowKey(START_POSITION));
  if (run.parent && start) tags.expectChild(run.parent, readTags(start.columns) ?? {});
  const input = events.find((event) => event.type === "ExecutionStarted")?.input;
  const draft = { ...run, instanceId, input, commit: 0, completedAt: run.end?.at };
  await tolerating(hub.instances.write(draft, undefined), "conflict");
}
