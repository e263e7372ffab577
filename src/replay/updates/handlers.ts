import { types } from "node:util";
import { checkName } from "../../api/arguments";
import { receivedValue } from "../../api/recorded-values";
import type { UpdateHandlers } from "../../api/update";
import { toJson } from "../../api/values";
import type { UpdateReceived } from "../../model/history";
import { MAX_UPDATE_BYTES, type UpdateResult } from "../../model/updates";
import { quote } from "../descriptions";
import { describeFailure } from "../failures";
import type { Scheduler } from "../scheduler";
import { mustNotWait, runAside } from "./aside";

// Calls the two functions that the code has given to `df.onUpdate`.

export function checkedHandlers(name: string, given: UpdateHandlers): UpdateHandlers {
  checkName(name, "An update's name");
  const { validate, handler, ...others } = given ?? {};
  const isSound = typeof handler === "function" && (validate === undefined || typeof validate === "function");
  // A misspelt `validate` would let everything through.
  if (!isSound || Object.keys(others).length > 0)
    throw new TypeError(
      `The update ${quote(name)} takes { handler } or { validate, handler }, each a function.`,
    );
  if (canWait(handler)) throw mustNotWait("an update's handler");
  if (canWait(validate)) throw mustNotWait("an update's validate");
  return { validate, handler };
}

/** Undefined if the update may be applied. */
export function refusalOf(
  scheduler: Scheduler,
  { validate }: UpdateHandlers,
  update: UpdateReceived,
): UpdateResult | undefined {
  if (!validate) return undefined;
  try {
    if (runAside(scheduler, "an update's validate", () => validate(receivedValue(update))) !== false)
      return undefined;
    const errorMessage = `The instance refused the update ${quote(update.name)}.`;
    return { outcome: "refused", failure: { errorType: "Error", errorMessage } };
  } catch (error) {
    return { outcome: "refused", failure: describeFailure(error) };
  }
}

export function applied(
  scheduler: Scheduler,
  { handler }: UpdateHandlers,
  update: UpdateReceived,
): UpdateResult {
  scheduler.handling = { updateId: update.updateId, draws: 0 };
  try {
    const value = runAside(scheduler, "an update's handler", () => handler(receivedValue(update)));
    const result = toJson(value, "Its result");
    if (Buffer.byteLength(result ?? "") <= MAX_UPDATE_BYTES) return { outcome: "applied", result };
    throw new RangeError("Its result is larger than the limit of 1 MiB.");
  } catch (error) {
    return { outcome: "failed", failure: describeFailure(error) };
  } finally {
    scheduler.handling = undefined;
  }
}

function canWait(code: unknown): boolean {
  return types.isAsyncFunction(code) || types.isGeneratorFunction(code);
}
