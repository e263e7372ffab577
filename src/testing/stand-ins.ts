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

// A replaced orchestration is a real instance, so ids, statuses, retries and terminating work as ever. Its handler runs
// beside the engine rather than as an activity: like an orchestration, it holds no slot and may take weeks.

/** Starts the handler, or gives its outcome once it has one. A rewind repeats a failed one, and so starts it again. */
export const STAND_IN_STEP = "BuiltIn::Replacement";
const HANDLER_ENDED = "BuiltIn::ReplacementEnded";

type StepResult = { readonly result?: unknown } | null;

interface StandIn {
  readonly name: string;
  readonly input: Payload;
  readonly stopped: AbortController;
  nextAttempt: number;
  outcome?: Promise<Payload>;
}

/** The orchestrator of every replaced run. */
export function* standInOrchestrator(df: DurableOrchestrationContext): Generator<Task, unknown, StepResult> {
  for (;;) {
    const ended = yield df.callActivity(STAND_IN_STEP);
    if (ended) return ended.result;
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
    this.#byInstance.set(instanceId, { name, input, stopped, nextAttempt: attempt });
  }

  readonly hear = ({ instanceId, run }: CommitNotice): void => {
    if (run.status === "Terminated") this.#byInstance.get(instanceId)?.stopped.abort();
  };

  async step(call: ActivityCall): Promise<Payload> {
    const standIn = this.#byInstance.get(call.instanceId);
    if (!standIn) return undefined;
    const { outcome } = standIn;
    standIn.outcome = undefined;
    if (outcome) return toJson({ result: fromJson(await outcome) }, `The result of "${standIn.name}"`);
    void this.#runHandler(standIn, call);
    return undefined;
  }

  #runHandler(standIn: StandIn, call: ActivityCall): Promise<void> {
    const { instanceId, runId } = call;
    const { signal } = standIn.stopped;
    return this.clock.track(async () => {
      const code = this.replacements.get(standIn.name.toLowerCase());
      standIn.outcome = code?.({ ...call, input: standIn.input, attempt: standIn.nextAttempt++, signal });
      await Promise.allSettled([standIn.outcome]);
      try {
        await (await this.client()).raiseEvent(instanceId, HANDLER_ENDED, undefined, { runId });
      } catch (error) {
        if (!isRefusal(error, "finished") && !isRefusal(error, "notFound")) throw error;
      }
    }, signal);
  }
}
