import type { InputChecks } from "../api/input-checks";
import type { Payload } from "../model/history";
import type { ScheduleTable } from "../model/schedule-state";
import type { Limits } from "../model/limits";
import type { CompareCall } from "../replay/episode";
import type { EntityOperation } from "../step/entity/operation";
import type { FunctionList } from "../store/catalogue";

/** The app's durable functions, as the worker calls them. Names are looked up ignoring case. */
export interface Program {
  /** For the hub's other workers. The test kit, which has none and gains functions as it goes, gives no list. */
  readonly list?: FunctionList;
  /** Only the test kit remembers inputs, and so can tell when a replay gives a call others. */
  readonly compareCall?: CompareCall;
  /** For clients, and for what goes into a history. The code of an activity or an entity checks its own input. */
  readonly checks?: InputChecks;
  readonly schedules?: ScheduleTable;
  /** Where callers reach the management API, for the URLs of callbacks. */
  readonly managementUrl?: () => string;
  readonly limits?: Limits;
  orchestrator(name: string): OrchestratorCode | undefined;
  activity(name: string): ActivityCode | undefined;
  entity(name: string): EntityCode | undefined;
  /** Whether the activity's result may be used before it is stored. */
  isPipelined?(activity: string): boolean;
}

/** Given `context.df`, calls the user's handler and returns what that returned. */
export type OrchestratorCode = (df: object) => unknown;

/** Runs one operation. What it throws fails that operation. */
export type EntityCode = (df: EntityOperation) => Promise<void>;

/** Gives the result as JSON. What it throws fails the task. */
export type ActivityCode = (call: ActivityCall) => Promise<Payload>;

export interface ActivityCall {
  readonly instanceId: string;
  readonly runId: string;
  readonly version: string | undefined;
  readonly input: Payload;
  /** From 1. Retries and rewinds count; a redelivery does not. */
  readonly attempt: number;
  /** The same for every attempt and delivery of one call. */
  readonly idempotencyKey: string;
  /** Aborts on timeout, when the task is cancelled, and when the run is terminated, purged or replaced. */
  readonly signal: AbortSignal;
  /** Adds a value, as JSON, to the run's progress stream. */
  readonly emit?: (json: string) => void;
  /** To be called just before the handler, if a rate limit counts this call. */
  readonly onBegin?: () => void;
  /** The W3C `traceparent` under which the instance was started. */
  readonly traceParent: string | undefined;
}
