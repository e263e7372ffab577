import { CanceledError } from "../api/errors";
import type { DurableOrchestrationContext } from "../api/orchestration";
import type { Task } from "../api/task";
import { fromJson, toJson } from "../api/values";
import type { HubClient } from "../client/hub-client";
import { isRefusal } from "../client/refusals";
import type { Payload } from "../model/history";
import type { InstanceRecord } from "../model/instance-record";
import type { CommitNotice } from "../store/events";
import type { ActivityCall, ActivityCode } from "../worker/program";
import type { TestClock } from "./test-clock";

// A replaced orchestration is a real instance, so ids, statuses, retries, deadlines and terminating work as ever. Its
// handler runs beside the engine rather than as an activity: like an orchestration, it holds no slot and may take weeks.

/** Starts the handler, or gives its outcome once it has one. A rewind repeats a failed one, and so starts it again. */
export const STAND_IN_STEP = "BuiltIn::Replacement";
const HANDLER_ENDED = "BuiltIn::ReplacementEnded";

type StepInput = { readonly isCancelled: boolean; readonly reason?: string };
type StepResult = { readonly result?: unknown; readonly emitted?: unknown[]; readonly gaveUp?: true } | null;

/** The handler has let its cancellation through, or had not begun. */
const GAVE_UP = JSON.stringify({ gaveUp: true } satisfies StepResult);

interface StandIn {
  readonly name: string;
  readonly input: Payload;
  readonly stopped: AbortController;
  /** By the handler, for the orchestrator to emit with its result. */
  readonly emitted: unknown[];
  nextAttempt: number;
  isRunning?: boolean;
  outcome?: Promise<Payload>;
}

/** The orchestrator of every replaced run. */
export function* standInOrchestrator(df: DurableOrchestrationContext): Generator<Task, unknown, StepResult> {
  try {
    return (yield* handlerEnd(df, { isCancelled: false })).result;
  } catch (error) {
    if (!(error instanceof CanceledError)) throw error;
    const { result, gaveUp } = yield* handlerEnd(df, { isCancelled: true, reason: error.reason });
    if (gaveUp) throw error;
    return result;
  }
}

function* handlerEnd(
  df: DurableOrchestrationContext,
  input: StepInput,
): Generator<Task, NonNullable<StepResult>, StepResult> {
  for (;;) {
    const ended = yield df.callActivity(STAND_IN_STEP, input);
    for (const value of ended?.emitted ?? []) df.emit(value);
    if (ended) return ended;
    yield df.waitForExternalEvent(HANDLER_ENDED);
  }
}

/** The runs of replaced orchestrations. */
export class StandIns {
  readonly #byInstance = new Map<string, StandIn>();

  constructor(
    private readonly clock: TestClock,
    private readonly client: () => Promise<HubClient>,
    private readonly replacements: ReadonlyMap<string, ActivityCode>,
  ) {}

  has(instanceId: string): boolean {
    return this.#byInstance.has(instanceId);
  }

  /** Settled once for each run, since its history fits only the code that began it. */
  admit({ instanceId, name, input }: InstanceRecord, attempt: number): void {
    this.#byInstance.get(instanceId)?.stopped.abort();
    this.#byInstance.delete(instanceId);
    if (!this.replacements.has(name.toLowerCase())) return;
    const stopped = new AbortController();
    this.#byInstance.set(instanceId, { name, input, stopped, emitted: [], nextAttempt: attempt });
  }

  readonly hear = ({ instanceId, run }: CommitNotice): void => {
    if (run.status === "Terminated") this.#byInstance.get(instanceId)?.stopped.abort();
  };

  async step(call: ActivityCall): Promise<Payload> {
    const standIn = this.#byInstance.get(call.instanceId);
    if (!standIn) return undefined;
    const { name, outcome, stopped } = standIn;
    const { isCancelled, reason } = fromJson(call.input) as StepInput;
    // The orchestrator says when, rather than the history, since a suspended run hears of it only when it is resumed.
    if (isCancelled) stopped.abort(new CanceledError(undefined, reason));
    if (standIn.isRunning) return undefined;
    standIn.outcome = undefined;
    if (!outcome) {
      if (isCancelled) return GAVE_UP;
      void this.#runHandler(standIn, call);
      return undefined;
    }
    try {
      const result = fromJson(await outcome);
      return toJson({ result, emitted: standIn.emitted.splice(0) }, `The result of "${name}"`);
    } catch (error) {
      if (isCancelled && isCausedBy(error, stopped.signal.reason)) return GAVE_UP;
      throw error;
    }
  }

  async #runHandler(standIn: StandIn, call: ActivityCall): Promise<void> {
    const { instanceId, runId } = call;
    const { signal } = standIn.stopped;
    const code = this.replacements.get(standIn.name.toLowerCase());
    const emit = (json: string): void => void standIn.emitted.push(fromJson(json));
    const own = { ...call, input: standIn.input, attempt: standIn.nextAttempt++, signal, emit };
    standIn.isRunning = true;
    standIn.outcome = this.clock.trackOrchestration(async () => code?.(own), signal);
    await Promise.allSettled([standIn.outcome]);
    standIn.isRunning = false;
    try {
      await (await this.client()).raiseEvent(instanceId, HANDLER_ENDED, undefined, { runId });
    } catch (error) {
      if (!isRefusal(error, "finished") && !isRefusal(error, "notFound")) throw error;
    }
  }
}

function isCausedBy(thrown: unknown, cause: unknown): boolean {
  const seen = new Set<unknown>();
  // Not `instanceof Error`: under Jest, Node's own AbortError belongs to another realm.
  for (let error = thrown; error && !seen.has(error); error = (error as Error).cause) seen.add(error);
  return seen.has(cause);
}
