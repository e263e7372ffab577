import { type ChildProcess, fork } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { systemClock, waitForAll } from "../../system/clock";
import { HAS_GROUPS, signalGroup } from "./process-group";
import type { Order, Report, Run } from "./protocol";
import type { Tsx } from "./tsx";

/** A process that takes longer to answer is blocked, by a loop or a breakpoint, or hangs in its start-up. */
const ANSWER_MS = 750;
/** Only slow storage needs more than a moment of this. */
const HAND_BACK_MS = 6000;
/** How long the next process waits for this one's `appTerminate` hooks. */
const HOOK_WAIT_MS = 400;
/** As long as the Node worker gives them. */
const HOOK_LIFE_MS = 5000;

export interface AppListener {
  loading(file: string): void;
  ready(summary: string): void;
  /** Without having been told to stop. */
  ended(): void;
}

const living = new Set<ChildProcess>();
process.on("exit", () => living.forEach((child) => signalGroup(child.pid, "SIGKILL")));

/** Resolves when no process of the app is left. */
export async function allEnded(): Promise<void> {
  await Promise.all(Array.from(living, (child) => once(child, "exit")));
}

/** A process that waits to run the app, and then runs it once. */
export class AppProcess {
  /** Before it had handed its work back. */
  wasKilled = false;
  readonly #child = fork(join(__dirname, "app-main.js"), {
    detached: HAS_GROUPS,
    execArgv: [],
    stdio: ["ignore", "inherit", "inherit", "ipc"],
  });
  readonly #ended = new Promise<void>((resolve) => this.#child.once("close", () => resolve()));
  #listener: AppListener | undefined;
  #isReady = false;
  #isStopping = false;

  constructor(private readonly tsx: Tsx | undefined) {
    this.#send({ kind: "prepare", tsx });
    living.add(this.#child);
    this.#child.on("exit", () => {
      living.delete(this.#child);
      signalGroup(this.#child.pid, "SIGTERM");
    });
    this.#child.on("message", (report: Report | null) => {
      if (this.#isStopping) return;
      if (report?.kind === "loading") this.#listener?.loading(report.file);
      if (report?.kind !== "ready") return;
      this.#isReady = true;
      this.#listener?.ready(report.summary);
    });
    void this.#ended.then(() => this.#isStopping || this.#listener?.ended());
  }

  canRunWith(tsx: Tsx | undefined): boolean {
    return living.has(this.#child) && isDeepStrictEqual(tsx, this.tsx);
  }

  /** For one that has not run. */
  discard(): void {
    this.#child.kill("SIGKILL");
  }

  run(run: Run, listener: AppListener): void {
    this.#listener = listener;
    this.#send({ kind: "run", run });
  }

  /** Resolves once the port and the task hub are free for the next process. */
  async stop(): Promise<void> {
    this.#isStopping = true;
    const [answered, handedBack] = [this.#reportOrEnd("stopping"), this.#reportOrEnd("handedBack")];
    this.#send({ kind: "stop" });
    const isPolite = this.#isReady
      ? (await happensWithin(ANSWER_MS, answered)) && (await happensWithin(HAND_BACK_MS, handedBack))
      : await happensWithin(ANSWER_MS, handedBack);
    if (!isPolite) {
      this.wasKilled = true;
      this.#child.kill("SIGKILL");
      return this.#ended;
    }
    setTimeout(() => this.#child.kill("SIGKILL"), HOOK_LIFE_MS).unref();
    await happensWithin(HOOK_WAIT_MS, this.#ended);
  }

  #reportOrEnd(kind: Report["kind"]): Promise<void> {
    const reported = new Promise<void>((resolve) =>
      this.#child.on("message", (report: Report | null) => report?.kind === kind && resolve()),
    );
    return Promise.race([reported, this.#ended]);
  }

  #send(order: Order): void {
    // The callback takes the error that a closed channel gives.
    this.#child.send(order, () => {});
  }
}

async function happensWithin(limitMs: number, event: Promise<void>): Promise<boolean> {
  let hasHappened = false;
  await waitForAll(systemClock, limitMs, [event.then(() => (hasHappened = true))]);
  return hasHappened;
}
