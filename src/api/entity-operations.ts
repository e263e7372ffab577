/* oxlint-disable typescript/no-explicit-any -- an input without a type or a schema is `any`, as an activity's is */
import type { InvocationContext } from "@azure/functions";
import type { InputArgument } from "./activity";
import type { DurableEntityContext } from "./entity";
import type { EntityId } from "./entity-id";
import type { SchemaInput, SchemaOutput, StandardSchema } from "./schema";
import type { Task } from "./task";

/** An operation's first argument. */
export interface OperationContext<State> extends InvocationContext {
  /** Change it or assign to it. It is stored once the operation has succeeded. */
  state: State;
  df: Omit<DurableEntityContext<State>, "getState" | "setState" | "getInput" | "return">;
}

/** May be async. What it returns goes to the caller, and if it throws, what it did is rolled back. */
export type OperationHandler<State, Input = any> = (entity: OperationContext<State>, input: Input) => unknown;

export type Operation<State> =
  OperationHandler<State> | { readonly input?: StandardSchema; readonly handler: OperationHandler<State> };

/** Gives each handler the output type of the schema beside it. */
type WithSchemas<State, Schemas> = {
  readonly [Name in keyof Schemas]:
    | OperationHandler<State>
    | {
        readonly input?: Schemas[Name];
        readonly handler: OperationHandler<
          State,
          Schemas[Name] extends StandardSchema ? SchemaOutput<Schemas[Name]> : any
        >;
      };
};

export interface EntityOperationsOptions<State, Operations, Schemas = unknown> {
  /** The state of an entity that has none stored. Each operation gets its own copy. */
  readonly initialState: State | (() => State);
  readonly operations: Operations & WithSchemas<State, Schemas>;
}

/** An operation as its senders see it. */
export interface OperationTypes<Input = any, Result = any> {
  readonly input: Input;
  readonly result: Result;
}

type TypesOfHandler<Handler> = Handler extends (entity: never, ...rest: infer Rest) => infer Result
  ? OperationTypes<Rest extends [] ? undefined : Rest[0], Awaited<Result>>
  : never;

export type TypesOfOperation<Given> = Given extends { readonly handler: infer Handler }
  ? Given extends { readonly input: infer Schema extends StandardSchema }
    ? OperationTypes<SchemaInput<Schema>, TypesOfHandler<Handler>["result"]>
    : TypesOfHandler<Handler>
  : TypesOfHandler<Given>;

/** An entity's operations, by name. */
export type EntityTypes = Readonly<Record<string, OperationTypes>>;

declare const entityTypes: unique symbol;

/** An `EntityId` that has the compiler check the operations sent to it. */
export interface TypedEntityId<State = unknown, Types extends EntityTypes = EntityTypes> extends EntityId {
  readonly [entityTypes]: { readonly state: State; readonly operations: Types };
}

/** Keeps a mistake with a `TypedEntityId` from passing as an untyped call. */
export interface UntypedEntityId extends EntityId {
  readonly [entityTypes]?: undefined;
}

/** What `app.entity` returns for named operations: call it with a key to get that entity's id. */
export interface RegisteredEntity<State = unknown, Types extends EntityTypes = EntityTypes> {
  (key: string): TypedEntityId<State, Types>;
  readonly functionName: string;
}

/** An input, which may be left out if its type allows `undefined`, and then the options. */
export type SendArguments<Input, Options> = [...input: InputArgument<Input>, options?: Options];

/** What `df.entity` returns. It lacks `then`, which would make it pass for a promise. */
export type EntityCalls<Types extends EntityTypes> = {
  readonly [Name in keyof Types as Exclude<Name, "then">]: (
    ...input: InputArgument<Types[Name]["input"]>
  ) => Task<Types[Name]["result"]>;
};
