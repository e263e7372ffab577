import type { Task } from "./task";

export interface CallbackOptions {
  /** Counts from `createCallback`. The task then throws a `CallbackTimeoutError`, or gives `defaultValue` if that key is present. */
  timeoutMs?: number;
}

export interface Callback<T = unknown> {
  /** Whoever has it can settle the task, once. Keep it as secret as a password. */
  readonly url: string;
  /** Gives the body of the POST or, if it had none, an object of its query parameters. */
  readonly task: Task<T>;
}

/** Nobody used a callback's URL within its `timeoutMs`. */
export class CallbackTimeoutError extends Error {
  override name = "CallbackTimeoutError";

  constructor(timeoutMs: number) {
    super(`The callback was not used within ${timeoutMs} ms.`);
  }
}
