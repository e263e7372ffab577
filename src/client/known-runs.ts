import { isFinal } from "../model/instance-record";
import type { Clock } from "../system/clock";
import { growingCache } from "../system/growing-cache";
import type { InstanceStatus } from "./statuses";

/** Longer than an HTTP request lasts. After that, a long-lived client means whichever run has the id. */
const STARTED_FOR_MS = 5 * 60_000;
/** How long a run that was only read is taken to have its id still. */
const SEEN_FOR_MS = 1000;
const REMEMBERED_RUNS = 10_000;

/** The run that called an activity. */
export interface Caller {
  readonly instanceId: string;
  readonly runId: string;
}

interface KnownRun {
  readonly runId: string;
  /** Seen: this client only read it. Started: it began it. Ended: it began it, and a wait has given its end. */
  stage: "seen" | "started" | "ended";
  readonly until: number;
}

/** Which run a client's user means by an instance id, which another process may have reused meanwhile. */
export class KnownRuns {
  private readonly runs = growingCache<KnownRun>(REMEMBERED_RUNS);

  constructor(
    private readonly clock: Clock,
    private readonly caller: Caller | undefined,
  ) {}

  forLinks(instanceId: string): string | undefined {
    const run = this.get(instanceId);
    return run && run.stage !== "seen" ? run.runId : (this.callersRun(instanceId) ?? run?.runId);
  }

  started(instanceId: string, runId: string): void {
    this.runs.set(instanceId, { runId, stage: "started", until: this.clock.elapsed() + STARTED_FOR_MS });
  }

  /** The run that `read` shows takes the place of any other. */
  async reading<Status extends InstanceStatus | undefined>(
    instanceId: string,
    read: () => Promise<Status>,
  ): Promise<Status> {
    const before = this.runs.get(instanceId);
    const status = await read();
    const run = this.get(instanceId);
    // A start that this client made meanwhile may be later than what was read.
    if (run && run.stage !== "seen" && (run !== before || run.runId === status?.runId)) return status;
    if (!status) this.forget(instanceId);
    else
      this.runs.set(instanceId, {
        runId: status.runId,
        stage: "seen",
        until: this.clock.elapsed() + SEEN_FOR_MS,
      });
    return status;
  }

  /** `wait` is told the run to wait for, unless that is whichever has the id. */
  async waiting(
    instanceId: string,
    wait: (runId: string | undefined) => Promise<InstanceStatus>,
  ): Promise<InstanceStatus> {
    const status = await this.reading(instanceId, () => wait(this.awaited(instanceId)));
    if (isFinal(status.runtimeStatus)) this.ended(instanceId, status.runId);
    return status;
  }

  /** The run that a wait or a watch is for, unless that is whichever has the id. */
  awaited(instanceId: string): string | undefined {
    const run = this.get(instanceId);
    return run?.stage === "started" ? run.runId : this.callersRun(instanceId);
  }

  ended(instanceId: string, runId: string): void {
    const run = this.get(instanceId);
    if (run?.stage === "started" && run.runId === runId) run.stage = "ended";
  }

  /** For when an id may have changed hands. */
  forget(instanceId: string): void {
    this.runs.delete(instanceId);
  }

  forgetAll(): void {
    this.runs.clear();
  }

  private get(instanceId: string): KnownRun | undefined {
    const run = this.runs.get(instanceId);
    return run && this.clock.elapsed() < run.until ? run : undefined;
  }

  private callersRun(instanceId: string): string | undefined {
    return this.caller?.instanceId === instanceId ? this.caller.runId : undefined;
  }
}
