import { checkInstanceId } from "../api/ids";
import { RequestError } from "../api/request-error";
import type { EntityRequest } from "../model/entity-protocol";
import { type Action, finalEnd, type HistoryEvent, type Payload } from "../model/history";
import type { InstanceRecord } from "../model/instance-record";
import { HTTP_ACTIVITY } from "../replay/tasks/http-call";
import type { Page } from "../storage/port";
import { unlessDamaged } from "../store/damage";
import type { Head } from "../store/history-store";
import type { Hub } from "../store/hub";
import { pLimit } from "../system/concurrency";
import { type Child, readChild, storedChildInput } from "./inspection/children";
import { withoutHttpSecrets } from "./inspection/http-secrets";
import { codeToReplay, type KnownFunctions, replayProblem, replayQuietly } from "./inspection/quiet-replay";
import {
  type KeptHistory,
  MOST_EVENTS,
  MOST_MEBIBYTES,
  RecentHistories,
} from "./inspection/recent-histories";
import { isAction, type Step, stepsIn } from "./inspection/steps";
import { existing } from "./refusals";
import { consistently } from "./statuses";

const PARALLEL_HISTORIES = 2;
const PARALLEL_CHILDREN = 16;
/** How far one request looks for children past what is kept of a history. */
const EVENTS_PER_SEARCH = 1000;
const TOO_LONG =
  `Only the start of a history is replayed: up to ${MOST_EVENTS} events or ${MOST_MEBIBYTES} MiB, ` +
  "in whole episodes.";
const POISONED = "The instance is poisoned, so its history is not loaded.";

/** `StepsJson` describes the fields. */
export interface Steps {
  readonly executionId: string;
  readonly length: number;
  readonly unavailable?: string;
  readonly awaitedEvents: readonly string[];
  readonly updates?: readonly string[];
  readonly steps: readonly Step[];
}

export interface StepInput {
  readonly input: Payload;
  readonly source: "stored" | "replayed";
}

export interface ChildrenQuery {
  /** The least action id that is wanted. */
  readonly from: number;
  readonly pageSize: number;
  /** Where in the history to go on looking. */
  readonly position?: number;
}

interface InspectedRun {
  readonly record: InstanceRecord;
  /** Undefined if there is no history that may be read. */
  readonly head?: Head;
  readonly history: KeptHistory;
  readonly isPoisoned?: boolean;
}

/** Tells what a run's history leaves out, mostly by replaying its code. Each method refuses with `notFound`. */
export class HubInspection {
  private readonly histories: RecentHistories;
  /** So a history that has not changed is not replayed again. */
  private readonly replayed = new WeakMap<KeptHistory, Promise<Steps>>();
  private readonly reading = pLimit(PARALLEL_HISTORIES);

  constructor(
    private readonly hub: Hub,
    private readonly functions: KnownFunctions | undefined,
  ) {
    this.histories = new RecentHistories(hub.history);
  }

  async steps(instanceId: string): Promise<Steps> {
    const run = await this.read(instanceId);
    const steps = this.replayed.get(run.history) ?? this.replaySteps(run);
    this.replayed.set(run.history, steps);
    return steps;
  }

  /** The id of a run whose purge has begun and not ended. Every other read takes such a run to be gone. */
  async halfPurgedRun(instanceId: string): Promise<string | undefined> {
    const record = await this.hub.instances.get(instanceId);
    return record?.purging ? record.runId : undefined;
  }

  /** Refuses with `conflict` if the input is neither stored nor to be had from the code. */
  async input(instanceId: string, stepId: number, executionId?: string): Promise<StepInput> {
    const run = await this.read(instanceId);
    const { history } = run;
    if (run.isPoisoned) throw new RequestError("conflict", POISONED);
    const isCurrent = (executionId ?? history.executionId) === history.executionId;
    const action = history.events.filter(isAction).find(({ id }) => id === stepId);
    if (isCurrent && !action && history.isCut) throw new RequestError("conflict", TOO_LONG);
    if (!isCurrent || !action) throw new RequestError("notFound", `'${instanceId}' has no step ${stepId}.`);

    const { input, source } =
      (await this.storedInput(run, action)) ?? (await this.replayedInput(run, action));
    const isHttp = action.type === "TaskScheduled" && action.name === HTTP_ACTIVITY;
    return { input: isHttp && input !== undefined ? withoutHttpSecrets(input) : input, source };
  }

  /** A page may be short or empty and still continue. Its continuation is a `position`. */
  children(instanceId: string, query: ChildrenQuery): Promise<Page<Child>> {
    return consistently(async () => this.childrenOf(await this.read(instanceId), query));
  }

  private async childrenOf(
    { head, history }: InspectedRun,
    { from, pageSize, position = 0 }: ChildrenQuery,
  ): Promise<Page<Child>> {
    if (!head) return { items: [] };
    const events =
      position < history.events.length
        ? history.events.slice(position)
        : await this.eventsFrom(head, position);
    const calls = events.flatMap((call, index) =>
      call.type === "SubOrchestrationInstanceCreated" && call.id >= from ? { call, index } : [],
    );
    const items = await pLimit(PARALLEL_CHILDREN).map(calls.slice(0, pageSize), ({ call }) =>
      readChild(this.hub, history.executionId, call),
    );
    const next = position + (calls[pageSize]?.index ?? events.length);
    return { items, continuation: next < head.length && events.length > 0 ? String(next) : undefined };
  }

  private read(instanceId: string): Promise<InspectedRun> {
    checkInstanceId(instanceId);
    const { history, instances } = this.hub;
    return consistently(async () => {
      const [head, found] = await Promise.all([history.readHead(instanceId), instances.get(instanceId)]);
      const record = existing(instanceId, found);
      const { run } = head.ledger;
      // Until a new run's first commit, the rows are the last run's.
      const hasHistory = run?.kind === "orchestration" && run.runId === record.runId;
      // A history that has ended processes must not end this one.
      const isPoisoned = hasHistory && run.poisoned !== undefined;
      if (hasHistory && !isPoisoned)
        return { record, head, history: await this.reading(() => this.histories.read(head)) };
      const { executionId } = record;
      return { record, isPoisoned, history: { executionId, events: [], bytes: 0, isCut: false } };
    });
  }

  private async eventsFrom(head: Head, position: number): Promise<HistoryEvent[]> {
    return (await this.reading(() => this.hub.history.readEvents(head, position, EVENTS_PER_SEARCH))).events;
  }

  private async replaySteps({ record, history, isPoisoned }: InspectedRun): Promise<Steps> {
    const { executionId, events, isCut } = history;
    const told = { executionId, length: events.length, awaitedEvents: [], steps: stepsIn(events, undefined) };
    if (isPoisoned) return { ...told, unavailable: POISONED };
    const isOver = finalEnd(events) !== undefined;
    // Such a run may have ended before any of its code ran.
    if (!isCut && (isOver || events.length === 0) && !events.some(isAction)) return told;
    const code = codeToReplay(this.hub, this.functions, record, events);
    if (typeof code === "string") return { ...told, unavailable: code };
    const execution = await replayQuietly(this.hub, code, events);
    const unavailable = replayProblem(execution);
    if (unavailable !== undefined) return { ...told, unavailable };
    const { findings, exit, awaitedEvents, updates } = execution.inspect();
    const replayed = { ...told, steps: stepsIn(events, findings) };
    if (isCut) return { ...replayed, unavailable: TOO_LONG };
    if (isOver) return { ...replayed, updates: [] };
    if (exit?.kind !== "failed") return { ...replayed, awaitedEvents, updates };
    const { errorType, errorMessage } = exit.failure;
    return {
      ...told,
      unavailable: `The instance has not ended, but its code now throws ${errorType}: ${errorMessage}`,
    };
  }

  private async storedInput({ history }: InspectedRun, action: Action): Promise<StepInput | undefined> {
    if (action.type === "TimerCreated") return { input: undefined, source: "stored" };
    if (action.type === "EventSent")
      return { input: (JSON.parse(action.input) as EntityRequest).input || undefined, source: "stored" };
    let { input } = action;
    if (action.type === "SubOrchestrationInstanceCreated")
      input ??= await unlessDamaged(
        consistently(() => storedChildInput(this.hub, history.executionId, action)),
      );
    return input === undefined ? undefined : { input, source: "stored" };
  }

  /** Stops after the step's episode. What follows may no longer match, or be a rewind that abandons the step. */
  private async replayedInput(
    { record, history: { events } }: InspectedRun,
    row: Action,
  ): Promise<StepInput> {
    const code = codeToReplay(this.hub, this.functions, record, events);
    if (typeof code === "string") throw new RequestError("conflict", code);
    const position = events.indexOf(row);
    const last = events.findIndex(({ type }, at) => at > position && type === "OrchestratorCompleted");
    let asked: Action | undefined;
    const execution = await replayQuietly(
      this.hub,
      code,
      last < 0 ? events : events.slice(0, last + 1),
      (action) => {
        if (action.id === row.id) asked = action;
        return undefined;
      },
    );
    if (asked && "input" in asked) return { input: asked.input, source: "replayed" };
    throw new RequestError("conflict", replayProblem(execution) ?? "The code does not ask for this step.");
  }
}
