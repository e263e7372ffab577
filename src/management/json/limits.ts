/** An item of `GET /limits`, which is paged and takes `top`, up to 100: one key of one limit that has holders or waiters. */
export interface LimitJson {
  /** Opaque. Encode it for a URL. */
  readonly id: string;
  readonly kind: "concurrency" | "rate";
  readonly name: string;
  /** Null if the limit has no keys. */
  readonly key: string | null;
  readonly limit: number;
  /** Null for concurrency. */
  readonly periodMs: number | null;
  /** How many have a permit. A rate's permit is held only until the work begins. */
  readonly holding: number;
  /** The 20 that have had theirs for longest. */
  readonly holders: readonly LimitHolderJson[];
  readonly waiting: number;
}

export interface LimitHolderJson {
  readonly instanceId: string;
  /** Whether the run itself has the permit, or one of its activities. */
  readonly kind: "run" | "activity";
  readonly since: string;
}

/** An item of `GET /limits/{id}/waiters`, which is paged and takes `top`. The next to be served comes first. */
export interface LimitWaiterJson {
  readonly instanceId: string;
  /** The activity's name. Null if the run itself waits. */
  readonly activity: string | null;
}
