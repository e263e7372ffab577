import type { FunctionHandler, InvocationContext, LogLevel } from "@azure/functions";
import { type LogFields, type Logger, type LogSource, stackText } from "../../system/logger";
import type { Hook, Registration } from "./core-api";

const HOOK_NAMES = ["appStart", "appTerminate", "preInvocation", "postInvocation", "log"];

const LOGGER_LEVELS = {
  trace: "debug",
  debug: "debug",
  information: "info",
  warning: "warn",
  error: "error",
  critical: "error",
} as const;

/** What the app registered through `app.hook`, run by the Node worker's rules. */
export class Hooks {
  readonly #hooks = new Map<string, readonly { callback: Hook }[]>(HOOK_NAMES.map((name) => [name, []]));
  readonly #appHookData = {};
  readonly #lifetimeHookData = {};

  register(name: string, callback: Hook): Registration {
    const hook = { callback };
    this.#hooks.set(name, [...this.#named(name), hook]);
    return {
      dispose: () => {
        const others = this.#named(name).filter((other) => other !== hook);
        this.#hooks.set(name, others);
      },
    };
  }

  async runAppHooks(name: "appStart" | "appTerminate", functionAppDirectory: string): Promise<void> {
    const shared = { hookData: this.#lifetimeHookData, appHookData: this.#appHookData };
    try {
      for (const { callback } of this.#named(name)) await callback({ ...shared, functionAppDirectory });
    } catch (error) {
      throw new Error(`An ${name} hook failed:\n${stackText(error)}`);
    }
  }

  /** Calls `handler` between the invocation hooks, which may replace its inputs, itself and its outcome. */
  async invoke(handler: FunctionHandler, inputs: unknown[], context: InvocationContext): Promise<unknown> {
    const shared = { hookData: {}, appHookData: this.#appHookData, invocationContext: context };
    const before = { inputs, functionCallback: handler as (...args: unknown[]) => unknown, ...shared };
    for (const { callback } of this.#named("preInvocation")) await callback(before);

    const after = { inputs: before.inputs, result: null as unknown, error: null as unknown, ...shared };
    try {
      after.result = await before.functionCallback.call(undefined, ...before.inputs, context);
    } catch (error) {
      // A hook clears a failure by setting `error` to null, so a thrown null needs another form.
      after.error = error ?? new Error("Unknown error");
    }
    for (const { callback } of this.#named("postInvocation")) await callback(after);
    if (after.error !== null && after.error !== undefined) throw after.error;
    return after.result;
  }

  /** Writes what a function logged, after the log hooks have had their say. */
  log(logger: Logger, entry: LogEntry, fields?: LogFields): void {
    const edited = { ...entry, category: "user", hookData: {}, appHookData: this.#appHookData };
    for (const { callback } of this.#named("log")) callback(edited);
    const { level, message } = edited;
    if (level === "none") return;
    const functionName = entry.invocationContext?.functionName;
    const source: LogSource = {
      category: functionName === undefined ? "Worker" : `Function.${functionName}.User`,
      level: level === "trace" || level === "critical" ? level : undefined,
    };
    logger[LOGGER_LEVELS[level]](message, fields, source);
  }

  #named(name: string): readonly { callback: Hook }[] {
    const hooks = this.#hooks.get(name);
    if (!hooks) throw new RangeError(`Unrecognized hook "${name}".`);
    return hooks;
  }
}

export interface LogEntry {
  readonly level: LogLevel;
  readonly message: string;
  readonly invocationContext?: InvocationContext;
}
