import { createHash } from "node:crypto";
import { v5 as uuidV5 } from "uuid";
import type { CallActivityOptions } from "../api/activity";
import { checkName, checkNumber, timeOf } from "../api/arguments";
import type { Callback, CallbackOptions } from "../api/callback";
import type { SignalOptions } from "../api/entity";
import type { EntityId } from "../api/entity-id";
import type { DefinedEvent } from "../api/event";
import { operationsOf } from "../api/operation-table";
import type { DurableOrchestrationContext, EventWaitOptions } from "../api/orchestration";
import { receivedValue } from "../api/recorded-values";
import { checkTagChanges } from "../api/tags";
import type { Task } from "../api/task";
import type { DefinedUpdate, UpdateHandlers } from "../api/update";
import { fromJson, toJson } from "../api/values";
import type { Payload } from "../model/history";
import { firingIn, parentInstanceIdIn } from "../model/schedule-state";
import { callActivity, callSubOrchestrator } from "./callers";
import { quote } from "./descriptions";
import type { EntityAccess } from "./entity-access";
import { createOrchestrationLog } from "./log";
import type { Scheduler } from "./scheduler";
import type { ActivityCall, SubOrchestrationCall } from "./tasks/calls";
import { EventWait } from "./tasks/event-wait";
import { AllSettledTask, AllTask, AnyTask, Group } from "./tasks/groups";
import { HttpCall } from "./tasks/http-call";
import { LONGEST_TIMER_MS, Sleep, Timer } from "./tasks/timers";
import { checkMayAct } from "./updates/aside";
import { Until } from "./updates/conditions";
import { checkedHandlers } from "./updates/handlers";
import { Updates } from "./updates/updates";

/** Fixed by the GUIDs that running instances have already handed out. */
const GUID_NAME = "9e952958-5e33-4daf-827f-2fa12937b875";

/** For code that has woken outside its turn, and must go no further. */
// oxlint-disable-next-line unicorn/no-thenable -- it stands in for a task
const NEVER_SETTLES = { then: () => new Promise(() => {}) };

/** `context.df`. `customStatus` is absent until the code sets one. */
export function createContext(
  scheduler: Scheduler,
  entities: EntityAccess,
  isHeard: () => boolean,
  onContinue: (input: Payload, keepEvents: boolean) => void,
): DurableOrchestrationContext {
  const { started, spinGuard } = scheduler;
  const readJson = scheduler.rules.inputHasNullAndDates ? withNullAndDates : fromJson;
  const readInput = (): unknown =>
    started.parsed === undefined ? readJson(started.input) : receivedValue(started);
  let input: { value: unknown } | undefined;
  let guidCount = 0;
  let randomCount = 0;
  const guidScope = scheduler.rules.guidsNameTheirExecution
    ? JSON.stringify([started.instanceId, started.executionId])
    : "";

  /** A result is whatever its function returned; the type is the caller's claim. */
  function task<Made>(make: () => Task): Made {
    checkMayAct(scheduler, "make a task");
    if (!scheduler.checkTurn()) return Object.assign(new Sleep(Infinity), NEVER_SETTLES) as Made;
    try {
      const made = make();
      if (made instanceof Group) spinGuard.noteGroup(made.members.length);
      else spinGuard.noteCall("task", df.isReplaying);
      return made as Made;
    } catch (error) {
      spinGuard.noteRefusal(error);
      if (!spinGuard.hasTripped) throw error;
      // Code that catches every error can be stopped only where it waits, so it is given something to wait for.
      return new Timer(Infinity, false) as Made;
    }
  }

  /** A rewind runs a handler again in another place, where it must draw what its caller was told. */
  function drawOfHandler(): string | undefined {
    const { handling } = scheduler;
    return (
      handling &&
      JSON.stringify([started.instanceId, started.executionId, handling.updateId, handling.draws++])
    );
  }

  function child(...call: Parameters<typeof callSubOrchestrator>): SubOrchestrationCall {
    scheduler.checkMayStartChild();
    return callSubOrchestrator(...call);
  }

  function callEntity<T>(entity: EntityId, op: string, input?: unknown): Task<T> {
    return task(() => entities.call(entity, op, input));
  }

  const df: Omit<DurableOrchestrationContext, "customStatus" | "log"> = {
    name: started.name,
    instanceId: started.instanceId,
    // `durable-functions` 3.6 declares these two as possibly undefined, but gives null.
    parentInstanceId: (parentInstanceIdIn(started.parent) ?? null) as string,
    version: (started.version ?? null) as string,
    sourceInstanceId: started.sourceInstanceId,
    schedule: firingIn(started.parent),
    isReplaying: false,
    currentUtcDateTime: new Date(scheduler.now),
    Task: {
      all: (tasks, options) => task(() => new AllTask("all", tasks, options).watchMembers()),
      allSettled: (tasks, options) =>
        task(() => new AllSettledTask("allSettled", tasks, options).watchMembers()),
      any: (tasks) => task(() => new AnyTask(tasks, scheduler).watchMembers()),
    },

    getInput: <T>() => (input ??= { value: readInput() }).value as T,
    setCustomStatus(customStatus) {
      scheduler.checkMayChange();
      spinGuard.noteCall("status", df.isReplaying);
      if (scheduler.checkTurn()) Object.assign(df, { customStatus });
    },
    setTags(tags) {
      const changes = checkTagChanges(tags);
      spinGuard.noteCall("status", df.isReplaying);
      if (isHeard()) for (const [key, value] of changes) (scheduler.tagChanges ??= new Map()).set(key, value);
    },
    emit(value) {
      spinGuard.noteCall("status", df.isReplaying);
      if (isHeard()) scheduler.emitter.emit(value, df.isReplaying);
    },
    newGuid(seed) {
      scheduler.checkMayChange();
      scheduler.checkTurn();
      spinGuard.noteCall("guid", df.isReplaying);
      const text = `${seed}_${drawOfHandler() ?? `${df.currentUtcDateTime.valueOf()}_${guidCount++}`}`;
      const digest = createHash("sha1")
        .update(guidScope + text)
        .digest();
      return uuidV5(GUID_NAME, digest.subarray(0, 16));
    },
    random() {
      scheduler.checkMayChange();
      scheduler.checkTurn();
      spinGuard.noteCall("guid", df.isReplaying);
      const seed =
        drawOfHandler() ?? JSON.stringify([started.instanceId, started.executionId, randomCount++]);
      return createHash("sha256").update(seed).digest().readUIntBE(0, 6) / 2 ** 48;
    },

    callActivity: (name, input, options) => task(() => activity(name, input, options)),
    callActivityWithRetry: (name, retry, input, options) =>
      task(() => activity(name, input, options).withRetry(retry)),
    callSubOrchestrator: (name, input, instanceId, version) =>
      task(() => child(name, input, instanceId, version)),
    callSubOrchestratorWithRetry: (name, retry, input, instanceId, version) =>
      task(() => child(name, input, instanceId, version).withRetry(retry)),
    callHttp: (options) => task(() => new HttpCall(options)),

    sleep: (ms) => task(() => sleep(ms, scheduler.now)),
    createTimer: (fireAt) => task(() => timer(fireAt, scheduler.now)),
    waitForExternalEvent: <T>(event: string | DefinedEvent, options?: EventWaitOptions): Task<T> =>
      task(() => {
        const name = typeof event === "string" ? event : event?.eventName;
        const wait = eventWait(name, options);
        scheduler.events.backlog?.expect(name);
        return wait;
      }),

    onUpdate(update: string | DefinedUpdate, given: UpdateHandlers<never>) {
      const name = typeof update === "string" ? update : update?.updateName;
      const handlers = checkedHandlers(name, given as UpdateHandlers);
      if (isHeard()) Updates.of(scheduler).waiting.handle(name, handlers);
    },
    until: (condition, options) =>
      task(() => {
        if (typeof condition !== "function")
          throw new TypeError("df.until takes a function, as in () => isReady.");
        checkOptions(options, "df.until", ["timeoutMs"]);
        return new Until(condition, timeoutOf(options), Updates.of(scheduler).conditions);
      }),
    createCallback<T>(options?: CallbackOptions) {
      checkMayAct(scheduler, "make a callback");
      checkOptions(options, "df.createCallback", ["timeoutMs", "defaultValue"]);
      timeoutOf(options);
      if (!isHeard()) return { url: "", task: task(() => new Sleep(Infinity)) } as Callback<T>;
      spinGuard.noteCall("guid", df.isReplaying);
      return Updates.of(scheduler).callbacks.create({ ...options }) as Callback<T>;
    },

    entity: <Calls>(entity: EntityId) => entityCalls(entity, callEntity) as Calls,
    callEntity,
    signalEntity: (entity: EntityId, op: string, input?: unknown, options?: SignalOptions) => {
      checkMayAct(scheduler, "signal an entity");
      entities.signal(entity, op, input, options);
    },
    lock: (...list: (EntityId | EntityId[])[]) =>
      task(() => {
        const request = entities.lock(list.flat());
        // 3.6 spends a GUID on each lock.
        guidCount++;
        return request;
      }),
    isLocked: () => entities.lockState(),

    continueAsNew(input, options) {
      checkMayAct(scheduler, "continue as new");
      onContinue(toJson(input, "The input of continueAsNew"), options?.keepEvents ?? true);
    },
  };
  scheduler.logValve.attachTo(df);
  return Object.assign(df, { log: createOrchestrationLog(df) }) as DurableOrchestrationContext;
}

function activity(name: string, input: unknown, options?: CallActivityOptions): ActivityCall {
  const call = callActivity(name, input);
  return options?.timeoutMs === undefined ? call : call.withTimeout(options.timeoutMs);
}

function entityCalls(entity: EntityId, call: (entity: EntityId, op: string, input: unknown) => Task): object {
  const names = operationsOf(entity)?.names.filter((name) => name !== "then");
  if (!names) {
    throw new TypeError(
      'df.entity takes an id from an entity with named operations, as in df.entity(account("key")). ' +
        "For any other id, use df.callEntity.",
    );
  }
  return Object.fromEntries(names.map((name) => [name, (input: unknown) => call(entity, name, input)]));
}

function sleep(ms: number, now: number): Sleep {
  checkNumber(ms, "The time to sleep");
  if (Number.isNaN(ms)) throw new RangeError("The time to sleep must not be NaN.");
  return new Sleep(now + Math.max(ms, 0));
}

function timer(fireAt: Date, now: number): Timer {
  const time = timeOf(fireAt, "A timer's fireAt");
  return new Timer(time, time - now > LONGEST_TIMER_MS);
}

function eventWait(name: string, options?: EventWaitOptions): EventWait {
  checkName(name, "An event's name");
  return new EventWait(name, options && timeoutOf(options) !== undefined ? { ...options } : undefined);
}

/** A bare number, a date or a misspelt key would mean no timeout at all. */
function checkOptions(options: unknown, call: string, known: readonly string[]): void {
  if (options === undefined) return;
  if (Object.prototype.toString.call(options) !== "[object Object]")
    throw new TypeError(`${call} takes its options as an object, as in { timeoutMs: 5000 }.`);
  const unknown = Object.keys(options as object).find((key) => !known.includes(key));
  if (unknown !== undefined)
    throw new TypeError(`${call} has no option ${quote(unknown)}. It takes ${known.join(" and ")}.`);
}

function timeoutOf(options: { readonly timeoutMs?: number } | undefined): number | undefined {
  const timeoutMs = options?.timeoutMs;
  if (timeoutMs === undefined) return undefined;
  checkNumber(timeoutMs, "timeoutMs");
  if (!(timeoutMs >= 0)) throw new RangeError("timeoutMs must not be negative.");
  return timeoutMs;
}

function withNullAndDates(json: Payload): unknown {
  return JSON.parse(json ?? "null", (key, value: unknown) =>
    key === "Timestamp" && typeof value === "string" ? new Date(value) : value,
  );
}
