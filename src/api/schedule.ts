import type { NotInferred } from "./activity";
import type { RegisteredOrchestration } from "./orchestration";

export interface ScheduleSettings {
  /** Six fields, of which the first is the second, as in a timer trigger. With five, the second is 0. */
  cron: string;
  /** An IANA name, such as `"Europe/Oslo"`. UTC by default. */
  timeZone?: string;
  /** What becomes of a time while an earlier run is unfinished. `"skip"` by default. */
  overlap?: "skip" | "allow";
  /** Which of the times that were missed during downtime are run. `"latest"` by default. `"all"` runs up to 100. */
  catchUp?: "latest" | "all" | "none";
  /** Cancels a run that takes longer, which then fails with a `TimeoutError`. */
  timeoutMs?: number;
}

/** `input` may be left out only if the orchestration needs none. */
export type ScheduleOptions<Input = unknown> = ScheduleSettings & {
  orchestration: RegisteredOrchestration<Input> | string;
} & (undefined extends Input ? { input?: NotInferred<Input> } : { input: NotInferred<Input> });

/** What a run knows of the schedule that started it. */
export interface ScheduleFiring {
  readonly name: string;
  /** The time that the run is for, however late it began. That of a run fired by hand is when that was asked for. */
  readonly time: Date;
}

export interface ScheduleStatus extends Readonly<Required<Omit<ScheduleSettings, "timeoutMs">>> {
  readonly name: string;
  readonly orchestration: string;
  readonly isPaused: boolean;
  /** Null while it is paused. */
  readonly nextTime: Date | null;
  readonly lastRun: { readonly instanceId: string; readonly time: Date } | null;
  /** The latest time that `overlap` or `catchUp` left without a run. */
  readonly lastSkippedTime: Date | null;
  /** What keeps it from firing, such as the lack of a worker of its app. */
  readonly waitingFor: readonly string[];
}

/** A request is refused with `notFound` if the app has no schedule of that name. Names ignore case. */
export interface Schedules {
  /** In order of name. */
  list(): Promise<ScheduleStatus[]>;
  /** Resolves once the request is stored. Runs that have begun go on, and the pause lasts through deploys. */
  pause(name: string): Promise<void>;
  /** Resolves once the request is stored. The times that passed during the pause are not run. */
  resume(name: string): Promise<void>;
  /**
   * Starts one more run, even during a pause or another run. Gives its instance id once it exists, or after 30 s
   * if no worker has taken the request by then.
   */
  fire(name: string): Promise<string>;
}
