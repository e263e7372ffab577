import { RequestError } from "../api/request-error";
import type { HistoryEvent } from "../model/history";
import type { InstanceRecord } from "../model/instance-record";
import { firingIn } from "../model/schedule-state";
import { describeAction } from "../replay/descriptions";
import { reachOf, type RewindReach } from "../replay/rewind";
import type { Hub } from "../store/hub";
import { pLimit } from "../system/concurrency";
import { type KnownFunctions, replayQuietly } from "./inspection/quiet-replay";
import { type Attempt, attemptsIn, estimateReach } from "./rewind-estimate";
import { consistently } from "./statuses";

const MOST_NAMED = 10;
const PARALLEL_CHILDREN = 8;

interface Forgotten {
  readonly what: string;
  /** False if it was judged without the orchestrator's code. */
  readonly isCertain: boolean;
}

/**
 * Refuses a rewind after which the instance, or a child that is rewound with it, would ignore what it has done. Also
 * refuses if a parent has acted on the failure, or still may.
 */
export async function checkRewind(
  hub: Hub,
  functions: KnownFunctions | undefined,
  failed: InstanceRecord,
): Promise<void> {
  const survey = new RewindSurvey(hub, functions);
  const ancestor = await survey.ancestorActingOn(failed);
  if (ancestor !== undefined) {
    throw new RequestError(
      "conflict",
      `'${failed.instanceId}' ran under '${ancestor}', which has gone on from its failure and would not hear of ` +
        `another result. Rewind or restart '${ancestor}', or rewind '${failed.instanceId}' with force.`,
    );
  }
  const forgotten = await survey.forgottenBy(failed);
  if (forgotten.length === 0) return;
  const counts = new Map<string, number>();
  for (const { what } of forgotten) counts.set(what, (counts.get(what) ?? 0) + 1);
  const names = Array.from(counts, ([what, count]) => (count > 1 ? `${what} (${count} times)` : what));
  const rest = names.length > MOST_NAMED ? `, and ${names.length - MOST_NAMED} more` : "";
  const basis = forgotten.some(({ isCertain }) => isCertain)
    ? ""
    : " That is judged from the history alone; the app's dashboard and HTTP API judge by its code.";
  throw new RequestError(
    "conflict",
    `Rewinding '${failed.instanceId}' would forget, but not undo, what was done after the failure: ` +
      `${names.slice(0, MOST_NAMED).join(", ")}${rest}.${basis} Restart the instance, or rewind it with force.`,
  );
}

class RewindSurvey {
  private readonly limit = pLimit(PARALLEL_CHILDREN);
  private readonly visited = new Set<string>();

  constructor(
    private readonly hub: Hub,
    private readonly functions: KnownFunctions | undefined,
  ) {}

  /** The id of the nearest, unless history shows that each of them stopped without another call. */
  async ancestorActingOn({ parent: link }: InstanceRecord): Promise<string | undefined> {
    // A schedule does nothing with a result.
    if (!link || firingIn(link)) return undefined;
    const parent = await this.hub.instances.get(link.instanceId);
    const hasStopped = parent?.status === "Failed" || parent?.status === "Terminated";
    if (!hasStopped || parent.executionId !== link.executionId) return link.instanceId;
    const attempts = attemptsIn(await this.history(parent));
    const call = attempts.find(({ action }) => action.id === link.taskId);
    if (!call || attempts.some(({ askedIn }) => askedIn >= call.settledIn)) return link.instanceId;
    return this.ancestorActingOn(parent);
  }

  async forgottenBy(failed: InstanceRecord, place = ""): Promise<Forgotten[]> {
    if (this.visited.has(failed.instanceId)) return [];
    this.visited.add(failed.instanceId);
    const history = await this.history(failed);
    if (history.some((event) => event.type === "CancelRequested" && event.timeoutMs !== undefined)) {
      // A child starts afresh with its parent's rewind.
      if (place) return [];
      throw new RequestError(
        "conflict",
        `'${failed.instanceId}' ran out of time, and a rewind would fail in the same way. Restart it.`,
      );
    }
    const attempts = attemptsIn(history);
    if (attempts.length === 0) return [];
    const exact = await this.replayedReach(failed.name, history);
    const { retried, isAbandoned } = exact ?? estimateReach(history);
    const children = await this.failedChildren(failed, attempts);
    // History does not mark a child's retries, but they have the name and input of its first attempt.
    const isRetry = (child: InstanceRecord): boolean =>
      [...retried].some((id) => isRepeatOf(children.get(id), child));

    const found = await Promise.all(
      attempts.map(async ({ action, outcome }): Promise<Forgotten[]> => {
        const child = children.get(action.id);
        if (child && (retried.has(action.id) || (!exact && isRetry(child))))
          return this.forgottenBy(child, ` in the sub-orchestration '${child.instanceId}'`);
        if (!isAbandoned(action.id)) return [];
        if (outcome === "failed" && !(child && (await this.gotPartWay(child)))) return [];
        return [{ what: describeAction(action) + place, isCertain: exact !== undefined }];
      }),
    );
    return found.flat();
  }

  /** Plans the rewind as a worker will. Undefined without code that matches the history. */
  private async replayedReach(
    name: string,
    history: readonly HistoryEvent[],
  ): Promise<RewindReach | undefined> {
    const code = this.functions?.orchestrator(name);
    if (!code) return undefined;
    const execution = await replayQuietly(this.hub, code, history);
    return execution.replayFailure ? undefined : reachOf(execution.planRewind(undefined));
  }

  /** A child that failed may have finished some steps first. */
  private async gotPartWay(child: InstanceRecord, seen = new Set<string>()): Promise<boolean> {
    // Reused ids can name each other as parents.
    if (seen.has(child.instanceId)) return false;
    seen.add(child.instanceId);
    const attempts = attemptsIn(await this.history(child));
    if (attempts.some(({ outcome }) => outcome !== "failed")) return true;
    for (const grandchild of (await this.failedChildren(child, attempts)).values()) {
      if (await this.gotPartWay(grandchild, seen)) return true;
    }
    return false;
  }

  /** By the id of the action that started them. */
  private async failedChildren(
    parent: InstanceRecord,
    attempts: readonly Attempt[],
  ): Promise<Map<number, InstanceRecord>> {
    const children = new Map<number, InstanceRecord>();
    await this.limit.map(attempts, async ({ action, outcome }) => {
      if (action.type !== "SubOrchestrationInstanceCreated" || outcome !== "failed") return;
      const child = await this.hub.instances.get(action.instanceId);
      const isRewindable = child?.status === "Failed" && !child.purging;
      if (isRewindable && child.parent?.instanceId === parent.instanceId) children.set(action.id, child);
    });
    return children;
  }

  /** Empty unless it ends as the row says. One that has ended processes is not loaded. */
  private history({ instanceId, runId, status }: InstanceRecord): Promise<HistoryEvent[]> {
    const { history } = this.hub;
    return this.limit(() =>
      consistently(async () => {
        const head = await history.readHead(instanceId);
        const { run } = head.ledger;
        if (run?.kind !== "orchestration" || run.runId !== runId || run.status !== status || run.poisoned)
          return [];
        return (await history.readEvents(head)).events;
      }),
    );
  }
}

/** Under one id, the later run has replaced the input that would show it. */
function isRepeatOf(first: InstanceRecord | undefined, child: InstanceRecord): boolean {
  return first?.name === child.name && first.input === child.input && first.instanceId !== child.instanceId;
}
