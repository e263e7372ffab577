import { unknownFunctionMessage } from "../api/unknown-function";
import type { Failure } from "../model/history";

export function unknownFunction(name: string, kind: "orchestrator" | "activity" | "entity"): Failure {
  return {
    errorType: "UnknownFunctionError",
    errorMessage: unknownFunctionMessage(name, kind),
    isNonRetriable: true,
  };
}

export class TimeoutError extends Error {
  override readonly name = "TimeoutError";

  constructor(what: string, timeoutMs: number) {
    super(`${what} did not finish within ${timeoutMs / 1000} s.`);
  }
}
