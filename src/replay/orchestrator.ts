import type { DurableOrchestrationContext } from "../api/orchestration";
import { toJson } from "../api/values";
import type { CancelRequested, Payload } from "../model/history";
import type { Waiter } from "./action-tracker";
import { AsyncDriver } from "./async/async-driver";
import { Cancellation } from "./cancellation";
import { createContext } from "./context";
import { quote, summarise } from "./descriptions";
import type { Driver, DriverHost, Exit } from "./driver";
import { EntityAccess } from "./entity-access";
import { describeFailure } from "./failures";
import { GeneratorDriver } from "./generator-driver";
import type { Scheduler } from "./scheduler";
import { cancelTasks } from "./tasks/task-node";

/** Microsoft's limit, which it calls 16 KB. */
const CUSTOM_STATUS_LIMIT = 8704;

/** The user's code, whichever its style: its context, its cancellation and its end. */
export class Orchestrator implements DriverHost {
  readonly df: DurableOrchestrationContext;
  exit: Exit | undefined;
  cancellation: Cancellation | undefined;
  /** Undefined if the handler could not even be called. */
  driver: Driver | undefined;
  readonly #entities: EntityAccess;
  /** The code hears of its cancellation only once all that was under way has stopped. */
  #isStoppingWork = false;
  #hasWaited = false;

  constructor(
    readonly scheduler: Scheduler,
    readonly mustStopAt: DriverHost["mustStopAt"],
  ) {
    const isHeard = (): boolean => {
      scheduler.checkMayChange();
      return scheduler.checkTurn() && !this.exit;
    };
    this.#entities = new EntityAccess(scheduler, isHeard);
    this.df = createContext(scheduler, this.#entities, isHeard, (input, keepEvents) => {
      if (!isHeard()) return;
      this.#end({ kind: "continued", input });
      if (!keepEvents) scheduler.events.dropAll();
    });
  }

  /** Whether an update or a condition may move it on. */
  get isListening(): boolean {
    return !this.exit && !this.#isStoppingWork;
  }

  start(code: (df: object) => unknown): void {
    const { refusal } = this.scheduler.started;
    if (refusal) return this.#end({ kind: "failed", failure: refusal });
    try {
      const asyncDriver = new AsyncDriver(this);
      const notAsync = asyncDriver.start(() => code(this.df));
      this.driver = notAsync ? new GeneratorDriver(this, notAsync.returned) : asyncDriver;
    } catch (error) {
      return this.misbehaved(error);
    }
    this.driver.proceed();
  }

  /** Follows an arrival. */
  proceed(): void {
    this.#hasWaited ||= !this.exit;
    this.#isStoppingWork &&= this.scheduler.underWay.size > 0;
    if (!this.#isStoppingWork) this.driver?.proceed();
  }

  interject(work: () => void): void {
    this.#hasWaited = true;
    this.driver?.interject(work);
  }

  cancel(request: CancelRequested): void {
    if (this.cancellation || this.exit?.kind === "failed") return;
    this.cancellation = new Cancellation(request);
    if (this.exit) this.#cancelAfter(this.exit, request);
    const tasks = [...(this.driver?.awaited ?? []), ...this.scheduler.underWay];
    cancelTasks(tasks, this.cancellation.error, true);
    this.driver?.hearOfCancellation?.(this.cancellation.error);
    this.#isStoppingWork = true;
    this.proceed();
  }

  returned(result: unknown): void {
    try {
      if (!this.exit) this.#end({ kind: "completed", result: toJson(result, "The orchestrator's result") });
    } catch (error) {
      this.misbehaved(error);
    }
  }

  threw(error: unknown): void {
    this.#end({ kind: "failed", failure: describeFailure(error), uncaught: { error } });
  }

  misbehaved(error: unknown): void {
    this.#end({ kind: "failed", failure: describeFailure(error) });
  }

  /** For a rewind. Undefined unless the code is in a critical section. */
  requestLocksAgain(): Waiter | undefined {
    return this.exit ? undefined : this.#entities.requestLocksAgain();
  }

  /** A few short phrases, for the status. */
  waitingFor(): string[] {
    const { tracker, events, updates } = this.scheduler;
    const work = tracker.describeWork();
    if (this.exit) return work;
    const listeners = summarise(events.listeners, "events", ({ eventName }) => `event ${quote(eventName)}`);
    const waits = [...(updates?.describeWaits() ?? []), ...listeners, ...work, ...tracker.describeWaits()];
    return waits.length > 0 ? waits : ["a cancelled timer, which never fires"];
  }

  /** The value is read at the end of each episode, so changes made to it after it was set count. */
  customStatus(): Payload {
    if (!("customStatus" in this.df)) return undefined;
    const json = toJson(this.df.customStatus, "The custom status") ?? "null";
    if (json.length < CUSTOM_STATUS_LIMIT) return json;
    throw new RangeError(
      `The custom status has ${json.length} characters of JSON. The limit is 16 KB, or ${CUSTOM_STATUS_LIMIT - 1} characters.`,
    );
  }

  /**
   * After `continueAsNew`, the next execution hears in this one's place. If that ends without waiting, it is judged as
   * though it had heard, or an endless loop would pass the cancellation on for ever.
   */
  #cancelAfter(exit: Exit, request: CancelRequested): void {
    if (!this.#hasWaited && (exit.kind === "continued" || !this.scheduler.tracker.awaitsWork))
      this.#end(exit);
    else if (exit.kind === "continued") this.exit = { ...exit, carriedCancellation: request };
  }

  #end(exit: Exit): void {
    this.exit = this.cancellation?.judge(exit) ?? exit;
  }
}
