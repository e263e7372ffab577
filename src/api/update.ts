import type { NotInferred } from "./activity";
import type { SendArguments } from "./entity-operations";
import type { TaskFailedError } from "./errors";
import type { StandardSchema } from "./schema";

declare const updateTypes: unique symbol;

/** What `defineUpdate` returns. A caller gives `Input` and gets `Result`, and the handler gets `Data`. */
export interface DefinedUpdate<Input = unknown, Result = unknown, Data = Input> {
  readonly updateName: string;
  readonly input: StandardSchema<Input, Data> | undefined;
  readonly [updateTypes]?: { readonly input: Input; readonly result: Result; readonly data: Data };
}

/** Both are plain functions, which neither wait nor make tasks. */
export interface UpdateHandlers<Data = unknown, Result = unknown> {
  /** Refuses the update by throwing or by giving false. It is not run on replay, so it must change nothing. */
  validate?: (input: Data) => boolean | void;
  /** Changes the orchestrator's variables. The caller gets what it returns. */
  handler: (input: Data) => Result;
}

export interface UpdateOptions {
  /** A repeat under the same id is not applied again, and gets the first answer. Random by default. */
  updateId?: string;
  /** 30 seconds by default. */
  timeoutInMilliseconds?: number;
  /** Ends the wait, not the update. */
  signal?: AbortSignal;
}

export interface UpdateClient {
  /** Runs the handler that the instance has given to `df.onUpdate`, and gives its result once that is committed. */
  update<Input, Result>(
    instanceId: string,
    update: DefinedUpdate<Input, Result, unknown>,
    ...input: SendArguments<NotInferred<Input>, UpdateOptions>
  ): Promise<Result>;
  update<Result = unknown>(
    instanceId: string,
    updateName: string,
    input?: unknown,
    options?: UpdateOptions,
  ): Promise<Result>;
}

/** The update's handler threw. The instance goes on, with whatever the handler had changed by then. */
export class UpdateFailedError extends Error {
  override readonly name = "UpdateFailedError";
  /** What it threw, with its name and members. */
  declare readonly cause: TaskFailedError;

  constructor(updateName: string, cause: TaskFailedError) {
    super(`The handler of the update "${updateName}" failed: ${cause.message}`, { cause });
  }
}

/** The update is stored and may still be applied. Repeat it under `updateId` to get its answer. */
export class UpdateTimeoutError extends Error {
  override readonly name = "UpdateTimeoutError";

  constructor(
    readonly updateId: string,
    message: string,
  ) {
    super(message);
  }
}
