/**
 * An item of `GET /schedules`, which gives them all in order of name.
 * `POST /schedules/{name}/pause` and `/resume` answer 202 with no body, and the list shows it a moment later.
 */
export interface ScheduleJson {
  readonly name: string;
  readonly orchestration: string;
  readonly cron: string;
  readonly timeZone: string;
  readonly overlap: "skip" | "allow";
  readonly catchUp: "latest" | "all" | "none";
  readonly isPaused: boolean;
  /** Null while it is paused. */
  readonly nextTime: string | null;
  /** `time` is the tick that the run is for. */
  readonly lastRun: { readonly instanceId: string; readonly time: string } | null;
  /** The latest tick that `overlap` or `catchUp` left without a run. */
  readonly lastSkippedTime: string | null;
  /** What keeps it from firing, such as the lack of a worker of its app. */
  readonly waitingFor: readonly string[];
}

/** `POST /schedules/{name}/fire` */
export interface FiredJson {
  readonly instanceId: string;
  /** False if no worker has taken the request within 30 s. It is stored, so the run still comes. */
  readonly hasStarted: boolean;
}
