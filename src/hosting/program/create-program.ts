import type { InvocationContext } from "@azure/functions";
import { inputOf, recordingCheck } from "../../api/input-checks";
import type { DurableOrchestrationContext } from "../../api/orchestration";
import { entityInstanceId } from "../../model/entity-protocol";
import { eventCheck, updateCheck } from "../../registration/events";
import { limitsOf } from "../../registration/limits";
import type { DurableFunction, DurableKind } from "../../registration/registry";
import { schedulesFor } from "../../registration/schedules";
import { createOrchestrationLog } from "../../replay/log";
import { HTTP_ACTIVITY } from "../../replay/tasks/http-call";
import type { EntityCode, OrchestratorCode, Program } from "../../worker/program";
import { unservedBindings } from "../bindings/bindings";
import { checkFunctionNames } from "../core/function-names";
import type { FunctionServices } from "../core/services";
import { activityCode, bindingsOf } from "./activity";
import { createContext } from "./durable-context";
import { httpActivity } from "./http-activity";

type ContextHandler = (context: InvocationContext) => unknown;

interface ProgramOptions {
  readonly traceReplayEvents?: boolean;
  /** What tells this app from another, if its host.json names no hub. */
  readonly app?: string;
  /** Where callers reach the management API, for the URLs of callbacks. */
  readonly managementUrl?: () => string;
}

/** Turns registrations into what the engine runs. It depends on no way of hosting, and does no I/O. */
export function createProgram(
  functions: readonly DurableFunction[],
  services: FunctionServices,
  { traceReplayEvents = false, app, managementUrl }: ProgramOptions = {},
): Program {
  checkFunctionNames(functions);
  checkBindings(functions);

  function codeByName<Code>(
    kind: DurableKind,
    toCode: (registered: DurableFunction, services: FunctionServices) => Code,
  ): Map<string, Code> {
    const ofKind = functions.filter((registered) => registered.kind === kind);
    return new Map(ofKind.map((registered) => [registered.name.toLowerCase(), toCode(registered, services)]));
  }
  const orchestrators = codeByName("orchestration", (registered) =>
    orchestratorCode(registered, services, traceReplayEvents),
  );
  const entities = codeByName("entity", entityCode);
  const activities = codeByName("activity", activityCode).set(HTTP_ACTIVITY.toLowerCase(), httpActivity);
  const inputChecks = codeByName(
    "orchestration",
    ({ name, input }) => input && recordingCheck(input, inputOf(name)),
  );
  const operationTables = codeByName("entity", ({ operations }) => operations);
  const listed = functions.map(
    ({ kind, name }) => ({ kind: kind === "orchestration" ? "orchestrator" : kind, name }) as const,
  );
  const pipelined = new Set(
    functions.flatMap(({ name, pipelined }) => (pipelined ? name.toLowerCase() : [])),
  );
  const schedules = schedulesFor(functions);
  const listedSchedules = Array.from(schedules.keys(), (name) => ({ kind: "schedule", name }) as const);
  return {
    managementUrl,
    list: { app, functions: [...listed, ...listedSchedules] },
    schedules,
    checks: {
      orchestration: (name) => inputChecks.get(name.toLowerCase()),
      event: eventCheck,
      update: updateCheck,
      operation: (entity, operation) => operationTables.get(entity.toLowerCase())?.check(operation),
    },
    limits: limitsOf(functions),
    orchestrator: (name) => orchestrators.get(name.toLowerCase()),
    activity: (name) => activities.get(name.toLowerCase()),
    entity: (name) => entities.get(name.toLowerCase()),
    isPipelined: (name) => pipelined.has(name.toLowerCase()),
  };
}

function orchestratorCode(
  orchestration: DurableFunction,
  { logger }: FunctionServices,
  traceReplayEvents: boolean,
): OrchestratorCode {
  const handler = orchestration.handler as ContextHandler;
  return (given) => {
    const df = given as DurableOrchestrationContext;
    const context = createContext(orchestration, logger, {
      instanceId: df.instanceId,
      version: df.version ?? undefined,
    });
    Object.assign(df, { log: createOrchestrationLog(df, context, traceReplayEvents) });
    // The context's own methods write on every replay, but must not flood the log from an endless loop either.
    const log = createOrchestrationLog(df, context, true);
    return handler(Object.assign(context, { ...log, log, df }));
  };
}

function entityCode(entity: DurableFunction, { logger }: FunctionServices): EntityCode {
  const handler = entity.handler as ContextHandler;
  return async (df) => {
    const context = createContext(entity, logger, { instanceId: entityInstanceId(df.entityId) });
    await handler(Object.assign(context, { df }));
  };
}

/** Names every binding that cannot be served, so that one start-up shows all there is to change. */
export function checkBindings(functions: readonly DurableFunction[]): void {
  const problems = functions.flatMap(bindingProblem);
  if (problems.length > 0) throw new Error(problems.join("\n"));
}

function bindingProblem(registered: DurableFunction): string[] {
  const { kind, name, extraInputs = [] } = registered;
  const bindings = bindingsOf(registered);
  if (kind === "activity") {
    const unserved = unservedBindings(bindings);
    if (unserved.length === 0) return [];
    return [
      `Activity "${name}" has ${unserved.join(" and ")}, which only the Functions host can serve. Activities may ` +
        `have blob, queue and table bindings and the durable client. Call the service's SDK instead.`,
    ];
  }
  const all = [...extraInputs, ...bindings.outputs].map(({ type }) => `a ${type} binding`);
  if (all.length === 0) return [];
  return [`The ${kind} "${name}" has ${all.join(" and ")}. Only an activity may have bindings.`];
}
