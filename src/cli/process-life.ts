import { type Refusal, RequestError } from "../api/request-error";
import { escapeUnprintable } from "../hosting/console-logger";
import { errorText } from "../system/logger";
import { isRunning } from "../system/machine";

export const EXIT = {
  done: 0,
  /** Settings, storage, or a problem that the doctor found. */
  failed: 1,
  badUsage: 2,
  notFound: 3,
  wrongState: 4,
  instanceFailed: 5,
  stillRunning: 6,
  cancelled: 130,
} as const;

const OF_REFUSAL: Record<Refusal, number> = {
  invalid: EXIT.badUsage,
  tooLarge: EXIT.badUsage,
  notFound: EXIT.notFound,
  conflict: EXIT.wrongState,
  finished: EXIT.wrongState,
};

export function exitWithError(error: unknown): void {
  console.error(`perdure: ${errorText(error).split(/\r?\n/).map(escapeUnprintable).join("\n")}`);
  exit(error instanceof RequestError ? OF_REFUSAL[error.refusal] : EXIT.failed);
}

/** Ends the process, whatever the app's code has left open, once its output is written. */
export function exit(code: number): void {
  process.stdout.write("", () => process.stderr.write("", () => process.exit(code)));
}

/** How soon a repeat counts as the same signal: npm passes on the Ctrl+C that the terminal has already sent. */
const ECHO_MS = 500;

/** Stops what `starting` started on SIGINT or SIGTERM, even one that comes early. A second one does not wait. */
export async function runUntilSignal(
  starting: Promise<() => Promise<void>>,
  notice = "Stopping once running work has finished. Press Ctrl+C again to stop at once.",
): Promise<void> {
  const signalled = new Promise<void>((resolve) => {
    let firstAt: number | undefined;
    const onSignal = (): void => {
      if (firstAt !== undefined && Date.now() - firstAt > ECHO_MS) process.exit(1);
      firstAt ??= Date.now();
      resolve();
    };
    process.on("SIGINT", onSignal).on("SIGTERM", onSignal);
    // npm passes SIGTERM only to the shell that runs its script, and the shell dies without passing it on.
    if (process.env.npm_lifecycle_event !== undefined) whenOrphaned(resolve);
  });
  const stop = await starting;
  await signalled;
  console.log(notice);
  await stop();
  exit(0);
}

/** Enough to hand everything back, unless storage is away or a hook hangs. */
const HANDLER_STOP_MS = 5000;

/**
 * Stops a custom handler on a signal, or when its host has died. It promises nothing, since after Ctrl+C the host
 * may kill it at any moment.
 */
export async function runUntilHostEnds(starting: Promise<() => Promise<void>>): Promise<void> {
  // A dead host reads no more output, and a broken pipe must not end the process before it gives up its leases.
  for (const stream of [process.stdout, process.stderr]) stream.on("error", () => undefined);
  const ended = new Promise<void>((resolve) => {
    process.on("SIGINT", resolve).on("SIGTERM", resolve);
    whenOrphaned(resolve);
  });
  void ended.then(() => setTimeout(() => process.exit(1), HANDLER_STOP_MS));
  const stop = await starting;
  await ended;
  console.log("Stopping. Work that is cut short will run again.");
  await stop();
  exit(0);
}

const PARENT_CHECK_MS = 250;
/** Read early, since loading an app takes long enough for a parent to die meanwhile. */
const PARENT = process.ppid;

function whenOrphaned(callback: () => void): void {
  setInterval(() => hasParentEnded() && callback(), PARENT_CHECK_MS).unref();
}

function hasParentEnded(): boolean {
  // Windows gives an orphan no new parent.
  return process.platform === "win32" ? !isRunning(PARENT) : process.ppid !== PARENT;
}
