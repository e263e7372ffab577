export interface Health {
  readonly hubName: string;
  /** `trouble` whenever there are `problems`. */
  readonly status: "ok" | "trouble";
  /** What needs a person. Empty when all is well. */
  readonly problems: readonly Problem[];
  /** Sentences on what is worth knowing and needs nobody, such as that this app stands by. */
  readonly notices: readonly string[];
  /** Null unless another app has the app lease, and so does all the work. `POST /makeprimary` takes it. */
  readonly standby: Standby | null;
  readonly onHold: RunsOnHold;
  /** The number for an autoscaler to aim at. */
  readonly wantedWorkers: number;
  readonly workers: readonly WorkerHealth[];
  readonly partitions: readonly PartitionHealth[];
  readonly workItemQueue: QueueState;
}

export interface Problem {
  /** A sentence. */
  readonly cause: string;
  /** One instance or entity that it holds up. There may be more. */
  readonly instanceId?: string;
}

export interface Standby {
  /** Null if that app has not recorded its name. */
  readonly primaryApp: string | null;
}

/** The runs with a wait that their code did not ask for. `GET /instances?onHold=true` lists them. */
export interface RunsOnHold {
  readonly count: number;
  /** The counting stopped early, so there may be more. */
  readonly isAtLeast: boolean;
  /** What a sample of them wait for, the commonest first, each with one of its runs. */
  readonly reasons: readonly { readonly waitingFor: string; readonly instanceId: string }[];
}

export interface WorkerHealth {
  readonly id: string;
  /** As in `web-1:4242`, for the host and the process id. The `id`, if the worker has recorded neither. */
  readonly name: string;
  readonly version: string | null;
  /** A `late` worker has missed a heartbeat, and a `leaving` one is handing over its work. */
  readonly state: "live" | "late" | "leaving";
  /** The time since its last heartbeat. */
  readonly silentMs: number;
  /** The places in `partitions` of those that it holds. */
  readonly partitions: readonly number[];
}

export interface QueueState {
  readonly name: string;
  /** All its messages, including timers and those being worked on. */
  readonly length: number;
  /** The messages that wait for a worker, counted up to 32. */
  readonly waiting: number;
  /** How long the first of them that no worker has had yet has waited. */
  readonly waitMs: number;
}

export interface PartitionHealth extends QueueState {
  /** A worker's `id`. */
  readonly owner: string | null;
  /** The worker to which the partition is being handed. */
  readonly nextOwner: string | null;
}
