export type {
  ActivityContext,
  ActivityHandler,
  ActivityOptions,
  ActivityTrigger,
  ActivityWithSchema,
  ActivityWithSchemaOptions,
  CallActivityOptions,
  DurableActivityContext,
  RegisteredActivity,
  RegisteredActivityTask,
} from "./activity";
export * from "./callback";
export * from "./entity";
export * from "./entity-id";
export * from "./entity-operations";
export * from "./errors";
export * from "./event";
export * from "./http-call";
export type * from "./limits";
export * from "./locks";
export * from "./orchestration";
export type * from "./progress";
export { RetryOptions, type RetryPolicy } from "./retry-options";
export * from "./runtime-status";
export type * from "./schedule";
export * from "./schema";
export * from "./task";
export * from "./update";
export { compareVersions } from "./versions";
