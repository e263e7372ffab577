import { checkName, timeOf } from "../../api/arguments";
import { checkEntityKey, checkEntityName } from "../../api/ids";
import { fromJson, toJson } from "../../api/values";
import type { EntityAddress, EntityRequest } from "../../model/entity-protocol";
import type { EntityValue } from "../../model/entity-state";
import type { Payload } from "../../model/history";

export interface OutgoingSignal {
  readonly target: EntityAddress;
  readonly op: string;
  readonly input: Payload;
  readonly dueAt: number | undefined;
}

/** What an operation has done so far. Nothing takes effect until its batch is committed. */
export interface OperationEffects {
  value: EntityValue;
  result: Payload;
  readonly signals: OutgoingSignal[];
}

/** `context.df` for one entity operation. */
export interface EntityOperation {
  readonly entityName: string;
  readonly entityKey: string;
  readonly entityId: EntityAddress;
  readonly operationName: string | undefined;
  readonly isNewlyConstructed: boolean;
  readonly currentUtcDateTime: Date;
  getState(initializer?: () => unknown): unknown;
  setState(state: unknown): void;
  getInput(): unknown;
  return(value: unknown): void;
  destructOnExit(): void;
  signalEntity(entity: EntityAddress, name: string, input?: unknown, options?: { deliverAt?: Date }): void;
}

export function createOperation(
  entity: EntityAddress,
  request: EntityRequest,
  effects: OperationEffects,
  now: number,
): EntityOperation {
  return {
    entityName: entity.name,
    entityKey: entity.key,
    entityId: { name: entity.name, key: entity.key },
    operationName: request.op ?? undefined,
    isNewlyConstructed: !effects.value.exists,
    currentUtcDateTime: new Date(now),
    getState: (initializer) =>
      effects.value.state === undefined ? initializer?.() : fromJson(effects.value.state),
    setState(state) {
      effects.value = { exists: true, state: toJson(state, "The entity's state") };
    },
    getInput: () => fromJson(request.input),
    return(value) {
      effects.result = toJson(value, "The operation's result");
      effects.value = { ...effects.value, exists: true };
    },
    destructOnExit() {
      effects.value = { exists: false };
    },
    signalEntity({ name, key }, op = "", input, options) {
      if (typeof op !== "string") throw new TypeError("An operation's name must be a string.");
      checkName(name, "An entity's name");
      checkEntityName(name);
      checkEntityKey(key);
      const dueAt = options?.deliverAt === undefined ? undefined : timeOf(options.deliverAt, "deliverAt");
      const target = { name: name.toLowerCase(), key };
      effects.signals.push({ target, op, input: toJson(input, "The signal's input"), dueAt });
    },
  };
}
