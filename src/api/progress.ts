export interface ProgressClient {
  /**
   * Gives what a run has emitted, in order and once each, and goes on until the run has ended. It keeps to one run,
   * through `continueAsNew`. Nothing is read before the loop begins, and leaving the loop stops the reading.
   */
  watch<Value = unknown>(
    instanceId: string,
    options?: WatchOptions,
  ): AsyncIterableIterator<ProgressEntry<Value>>;
}

export interface WatchOptions {
  /** The first position to give: to go on after an entry, its position plus 1. By default, the oldest that is kept. */
  from?: number;
  /** Makes the loop throw the signal's reason. */
  signal?: AbortSignal;
}

export interface ProgressEntry<Value = unknown> {
  /** Counts the run's values from 0, without a gap. */
  readonly position: number;
  readonly value: Value;
  /** That of the orchestrator's episode, or of the activity's batch. */
  readonly time: Date;
  /** Absent if the orchestrator emitted the value. */
  readonly activity?: EmittingActivity;
}

export interface EmittingActivity {
  readonly name: string;
  /** The same for every attempt and delivery of one call. */
  readonly call: string;
  /** From 1. Retries and rewinds count; a redelivery does not. */
  readonly attempt: number;
  /** Differs each time the handler is run, also when an attempt is repeated after a crash. */
  readonly delivery: string;
}
