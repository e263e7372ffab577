import type { EventRaised } from "./history";

// An event that waits for an execution to begin is kept in the ledger, and is then written to the history. A long
// backlog would be copied whole by each `continueAsNew`, so it lies in side rows instead. It stays as it is while an
// execution runs, and the history gets only the events that the code takes.

export interface EventBacklog {
  /** The side row that leads to all the others. */
  readonly root: string;
  /** The position that the next event will have. Positions give the order in which events came. */
  readonly end: number;
}

export interface BacklogEvent extends EventRaised {
  readonly backlogPosition: number;
}

/** What an execution has used up. */
export interface BacklogUse {
  readonly taken: readonly Pick<BacklogEvent, "name" | "backlogPosition">[];
  /** Every event before this position is dropped. */
  readonly droppedUpTo: number;
}

export interface BacklogChange extends BacklogUse {
  readonly added: readonly BacklogEvent[];
}

/** A backlog, as far as its pages are in memory. */
export interface BacklogReader {
  /**
   * The oldest `count` events of a name from a position on, or all that there are. Undefined if a page must be fetched
   * first. Names match in any case.
   */
  read(name: string, from: number, count: number): readonly BacklogEvent[] | undefined;
  /** Whether a `read` has given undefined since pages were last fetched. */
  readonly hasMissed: boolean;
}
