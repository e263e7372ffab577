import type { EntityContext } from "../api/entity";
import type { OperationContext } from "../api/entity-operations";
import type { OperationTable } from "../api/operation-table";
import { fromJson, toJson } from "../api/values";

const STATE = "The entity's state";

/** Runs the operation that the context names, and stores the state if the handler has changed it or assigned to it. */
export async function runNamedOperation(
  operations: OperationTable,
  initialState: unknown,
  context: EntityContext<unknown>,
): Promise<void> {
  const { df } = context;
  const name = df.operationName ?? "";
  const input = await operations.parseInput(name, df.getInput());
  let state = df.getState(() =>
    fromJson(toJson(typeof initialState === "function" ? initialState() : initialState, STATE)),
  );
  const before = toJson(state, STATE);
  let fate = "kept" as "kept" | "assigned" | "deleted";
  const assign = (next: unknown): void => {
    state = next;
    fate = "assigned";
  };
  const ownDf = { ...df, getState: () => state, setState: assign, destructOnExit: () => (fate = "deleted") };
  const entity = Object.defineProperty(Object.assign(context, { df: ownDf }), "state", {
    enumerable: true,
    get: () => state,
    set: assign,
  });
  try {
    const result = await operations.handler(name)(entity as unknown as OperationContext<unknown>, input);
    if (result !== undefined) df.return(result);
  } finally {
    // Also after a failure, since the settings say whether that is rolled back.
    const isChanged = fate === "assigned" || (fate === "kept" && toJson(state, STATE) !== before);
    if (isChanged) df.setState(state);
    // A result alone would make the entity exist, and a mere read should not.
    else if (fate === "deleted" || df.isNewlyConstructed) df.destructOnExit();
  }
}
