export type LogLevel = "debug" | "info" | "warn" | "error";

/** Users' text belongs here rather than in the message, so that a logger can quote it. */
export type LogFields = Readonly<Record<string, string | number | boolean | undefined>>;

/** What `logging.logLevel` in host.json filters an entry by. */
export interface LogSource {
  readonly category: string;
  /** For the host's two outermost levels, which are written as `debug` and `error`. */
  readonly level?: "trace" | "critical";
}

export type Logger = Record<LogLevel, (message: string, fields?: LogFields, source?: LogSource) => void>;

// The categories are those of Microsoft's engine, so that an app's host.json keeps its effect.
/** What happens to instances, and all that has no other category. */
export const DURABLE_LOG: LogSource = { category: "Host.Triggers.DurableTask" };
/** Work that is put off or tried again. */
export const DISPATCH_LOG: LogSource = { category: "DurableTask.Core" };
/** Queues, leases and the rest of the task hub's storage. */
export const STORAGE_LOG: LogSource = { category: "DurableTask.AzureStorage" };

export const silentLogger: Logger = { debug() {}, info() {}, warn() {}, error() {} };

/** A logger whose entries come from `usual`, unless they name another source. */
export function withSource(logger: Logger, usual: LogSource): Logger {
  const writer =
    (level: LogLevel): Logger[LogLevel] =>
    (message, fields, source = usual) =>
      logger[level](message, fields, source);
  return { debug: writer("debug"), info: writer("info"), warn: writer("warn"), error: writer("error") };
}

export function errorText(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** For what the app's own code threw, where its author needs the place as well as the message. */
export function stackText(error: unknown): string {
  return (error instanceof Error && error.stack) || errorText(error);
}

/** For a job that comes round again, or that nothing depends on. Never rejects. */
export function warnIfFails(
  logger: Logger,
  message: string,
  job: Promise<unknown>,
  fields?: LogFields,
): Promise<void> {
  return job.then(
    () => {},
    (error: unknown) => logger.warn(message, { ...fields, error: errorText(error) }),
  );
}
