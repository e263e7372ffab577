/* oxlint-disable typescript/no-explicit-any -- a plain `yield` gives `any`, as it does in durable-functions */
import type { RetryPolicy } from "./retry-options";

/**
 * Work that an orchestrator can wait for. Nothing is scheduled until the task is awaited or yielded, alone or in a
 * group. In a generator, `yield* task` gives its result with its type; `yield task` gives the same value as `any`.
 */
export interface Task<T = unknown> {
  /** Whether it has succeeded. */
  isCompleted: boolean;
  isFaulted: boolean;
  isCanceled: boolean;
  /** The result or the error. For a typed result, await the task: a finished one resumes at once. */
  result?: unknown;
  /**
   * Stops the task, or the unfinished members of a group. It then fails with a `CanceledError`, once its work has
   * stopped, and no longer keeps the orchestration from ending. Does nothing to a task that has finished.
   */
  cancel(): void;
  then<Value = T, Other = never>(
    onResult?: ((result: T) => Value | PromiseLike<Value>) | null,
    onError?: ((error: any) => Other | PromiseLike<Other>) | null,
  ): Promise<Value | Other>;
  catch<Other = never>(onError?: ((error: any) => Other | PromiseLike<Other>) | null): Promise<T | Other>;
  finally(onEnd?: (() => void) | null): Promise<T>;
  [Symbol.iterator](): Iterator<Task, T, any>;
}

export interface TimerTask extends Task<void> {
  /** A cancelled timer never fires, and does not fail either. Throws if it has fired. */
  cancel: () => void;
}

/** A task that only a generator may wait for. The compiler shows `Why` to code that awaits it. */
export interface NotAwaitable<T, Why extends string> extends Task<T> {
  then(this: Task & Why, onResult?: any, onError?: any): never;
}

/**
 * A call whose input does not have the type that its function declares. A plain `yield` accepts it, since
 * durable-functions checks no inputs; `await` and `yield*` do not compile.
 */
export interface TaskWithWrongInput extends NotAwaitable<unknown, "The input has the wrong type."> {
  [Symbol.iterator]: never;
  withRetry: (retryOptions: RetryPolicy) => TaskWithWrongInput;
  withTimeout: (timeoutMs: number) => TaskWithWrongInput;
  withTags: (tags: unknown) => TaskWithWrongInput;
}

export type ResultOf<T> = T extends TaskWithWrongInput ? unknown : T extends Task<infer R> ? R : never;

/** What the caller gets when a function returns `T`: `undefined` arrives as `null`. */
export type Received<T> = T extends undefined ? null : T;

/** One member's outcome in `Task.allSettled`. */
export type Settled<T> = { status: "fulfilled"; value: T } | { status: "rejected"; reason: Error };

export interface FanOutOptions {
  /** The most members in progress at once. They start in order. */
  concurrency?: number;
}

/** `context.df.Task`. Each of these throws if the list is empty. */
export interface TaskCombinators {
  /** Waits for every task. Gives their results in order, or throws the failure that came first. */
  all: <Tasks extends readonly Task[] | []>(
    tasks: Tasks,
    options?: FanOutOptions,
  ) => Task<{ -readonly [K in keyof Tasks]: ResultOf<Tasks[K]> }>;
  /** Waits for every task and gives each one's outcome, in order. Never throws. */
  allSettled: <Tasks extends readonly Task[] | []>(
    tasks: Tasks,
    options?: FanOutOptions,
  ) => Task<{ -readonly [K in keyof Tasks]: Settled<ResultOf<Tasks[K]>> }>;
  /**
   * Gives the task that finishes first, even if it failed. The others keep running, and racing the same tasks
   * again gives the next to finish. For generators: async code has `Promise.race`.
   */
  any: <Tasks extends readonly Task[]>(
    tasks: Tasks,
  ) => NotAwaitable<Tasks[number], "In async code, use Promise.race.">;
}
