import type { FunctionOptions, FunctionTrigger, InvocationContext } from "@azure/functions";
import type { EntityId } from "./entity-id";
import type { EntityTypes, SendArguments, TypedEntityId, UntypedEntityId } from "./entity-operations";

/** Runs one operation, and may be async. If it throws, what the operation did is rolled back. */
export type EntityHandler<T> = (context: EntityContext<T>) => void;

export interface EntityOptions<T> extends Partial<Omit<FunctionOptions, "handler">> {
  handler: EntityHandler<T>;
}

export interface EntityTrigger extends FunctionTrigger {
  type: "entityTrigger";
}

export interface EntityContext<T> extends InvocationContext {
  df: DurableEntityContext<T>;
}

export interface SignalOptions {
  /** The entity gets the signal no earlier than this. */
  deliverAt?: Date;
}

/** What `context.df` has in both an orchestrator and an entity. */
export interface SignalSender {
  /** Sends an operation once the current step or operation is committed. There is no answer, and nothing to wait for. */
  signalEntity<Types extends EntityTypes, Name extends keyof Types & string>(
    entity: TypedEntityId<unknown, Types>,
    operationName: Name,
    ...input: SendArguments<Types[Name]["input"], SignalOptions>
  ): void;
  signalEntity(
    entity: UntypedEntityId,
    operationName: string,
    input?: unknown,
    options?: SignalOptions,
  ): void;
}

/** `context.df` in an entity. */
export interface DurableEntityContext<State> extends SignalSender {
  /** In lower case. */
  readonly entityName: string;
  readonly entityKey: string;
  readonly entityId: EntityId;
  readonly operationName: string | undefined;
  /** Whether the entity did not exist before this operation. */
  readonly isNewlyConstructed: boolean;
  /** When this operation began, by the hub's clock. It never goes back, and a test hub can move it on. */
  currentUtcDateTime: Date;
  /** A fresh copy of the state. Neither changes to it nor the initial value are kept without `setState`. */
  getState(initializer?: () => State): State | undefined;
  setState(state: State): void;
  getInput<Input = State>(): Input | undefined;
  /** Sets the caller's result. The handler carries on. */
  return<Result = State>(result: Result): void;
  /** Deletes the state. */
  destructOnExit(): void;
}
