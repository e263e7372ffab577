import { types } from "node:util";
import type { ActivityHandler } from "../api/activity";
import type { InputCheck, InputChecks } from "../api/input-checks";
import type { DurableOrchestrationContext } from "../api/orchestration";
import { unknownFunctionMessage } from "../api/unknown-function";
import type { HubClient } from "../client/hub-client";
import type { Settings } from "../config/settings";
import type { FunctionServices } from "../hosting/core/services";
import { activityCode } from "../hosting/program/activity";
import { createProgram } from "../hosting/program/create-program";
import { type DurableFunction, durableFunctions, isDurableClientInput } from "../registration/registry";
import { registeredSchedules } from "../registration/schedules";
import type { CompareCall } from "../replay/episode";
import type { HubEvents } from "../store/events";
import type { ActivityCode, EntityCode, OrchestratorCode, Program } from "../worker/program";
import { CallLog } from "./call-log";
import { ReplayCheck } from "./replay-check";
import { STAND_IN_STEP, standInOrchestrator, StandIns } from "./stand-ins";
import type { TestClock } from "./test-clock";

/** The functions registered so far, with some replaced, every call on record and every replay checked. */
export class TestProgram implements Program {
  readonly calls: CallLog;
  readonly #replayCheck = new ReplayCheck();
  readonly compareCall: CompareCall = this.#replayCheck.compare;
  readonly checks: InputChecks = {
    orchestration: (name) => this.#tracked(this.#registered().checks?.orchestration(name)),
    event: (name) => this.#tracked(this.#registered().checks?.event(name)),
    update: (name) => this.#tracked(this.#registered().checks?.update(name)),
    operation: (entity, name) => this.#tracked(this.#registered().checks?.operation(entity, name)),
  };
  readonly #replacedActivities = new Map<string, ActivityCode>();
  readonly #replacedOrchestrations = new Map<string, ActivityCode>();
  readonly #standIns: StandIns;
  #built: { readonly program: Program; readonly functionCount: number } | undefined;

  constructor(
    private readonly services: FunctionServices,
    private readonly settings: Settings,
    private readonly clock: TestClock,
    client: () => Promise<HubClient>,
    readonly managementUrl: () => string,
  ) {
    this.calls = new CallLog(clock);
    this.#standIns = new StandIns(clock, client, this.#replacedOrchestrations);
  }

  get schedules(): Program["schedules"] {
    return registeredSchedules.size > 0 ? this.#registered().schedules : undefined;
  }

  get limits(): Program["limits"] {
    return this.#registered().limits;
  }

  /** Call it before the hub has any work. */
  listenTo(events: HubEvents): void {
    events.on("starting", (claim) => {
      this.#standIns.admit(claim, this.calls.attemptOf(claim));
      this.calls.recordRun(claim, this.#standIns.has(claim.instanceId));
    });
    for (const { hear } of [this.#replayCheck, this.#standIns, this.calls]) events.on("committed", hear);
  }

  /** The handler takes the place of an activity's storage bindings too. */
  replace(name: string, handler: ActivityHandler): void {
    const original = callableFunction(name);
    if (typeof handler !== "function" || types.isGeneratorFunction(handler)) {
      throw new TypeError(
        `The replacement for "${name}" must be a function from its input to its result. It may be async, but not a generator.`,
      );
    }
    const extraInputs = original.extraInputs?.filter(isDurableClientInput);
    const replacement = { ...original, handler, extraInputs, extraOutputs: [], return: undefined };
    const code = activityCode(replacement, this.services);
    if (original.kind === "activity") this.replaceActivityCode(name, code);
    else this.#replacedOrchestrations.set(name.toLowerCase(), code);
  }

  replaceActivityCode(name: string, code: ActivityCode): void {
    this.#replacedActivities.set(name.toLowerCase(), code);
  }

  orchestrator(name: string): OrchestratorCode | undefined {
    const code = this.#registered().orchestrator(name);
    if (!code) return undefined;
    return (given) => {
      const df = given as DurableOrchestrationContext;
      if (this.#standIns.has(df.instanceId)) return standInOrchestrator(df);
      this.#replayCheck.letRealTimePass(df.instanceId);
      return code(df);
    };
  }

  activity(name: string): ActivityCode | undefined {
    if (name === STAND_IN_STEP) return (call) => this.#standIns.step(call);
    const code = this.#replacedActivities.get(name.toLowerCase()) ?? this.#registered().activity(name);
    if (!code) return undefined;
    return (call) =>
      this.calls.recordActivity(name, call, () => this.clock.track(() => code(call), call.signal));
  }

  entity(name: string): EntityCode | undefined {
    const code = this.#registered().entity(name);
    return code && ((df) => this.#track(() => code(df)));
  }

  #tracked<Result>(check: InputCheck<Result> | undefined): InputCheck<Result> | undefined {
    return check && ((json) => this.#track(() => check(json)));
  }

  /** Holds time to its real pace while the app's code runs, until that has timed out. */
  #track<Result>(run: () => Promise<Result>): Promise<Result> {
    const timedOut = new AbortController();
    const cancel = this.clock.after(this.settings.functionTimeoutMs, () => timedOut.abort());
    return this.clock.track(run, timedOut.signal).finally(cancel);
  }

  /** A test may register functions after it has made its hub. */
  #registered(): Program {
    const functionCount = durableFunctions.length + registeredSchedules.size;
    if (this.#built?.functionCount !== functionCount) {
      this.#built = {
        program: createProgram(durableFunctions, this.services, this.settings.tracing),
        functionCount,
      };
    }
    return this.#built.program;
  }
}

/** The activity or orchestration of this name. */
export function callableFunction(name: string): DurableFunction {
  const found = durableFunctions.find(
    (registered) => registered.kind !== "entity" && registered.name.toLowerCase() === name.toLowerCase(),
  );
  if (found) return found;
  throw new Error(
    `${unknownFunctionMessage(name, "activity")} Nor is it an orchestration. Import the file that registers it.`,
  );
}
