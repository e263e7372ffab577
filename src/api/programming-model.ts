export type {
  ActivityContext,
  ActivityHandler,
  ActivityOptions,
  ActivityTrigger,
  CallActivityOptions,
  DurableActivityContext,
  RegisteredActivity,
  RegisteredActivityTask,
} from "./activity";
export * from "./entity";
export * from "./entity-id";
export * from "./errors";
export * from "./http-call";
export * from "./locks";
export * from "./orchestration";
export { RetryOptions, type RetryPolicy } from "./retry-options";
export * from "./runtime-status";
export * from "./task";
export { compareVersions } from "./versions";
