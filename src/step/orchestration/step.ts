import type { ParentLink } from "../../model/history";
import type { InstanceRecord } from "../../model/instance-record";
import type { Obstacle } from "../../model/obstacle";
import type { OpenTasks } from "../../model/open-tasks";
import type { OrchestrationRun } from "../../model/run";
import type { CompareCall, Execution } from "../../replay/episode";
import type { Change, Step } from "../step";

/** Who has the instance's id, as far as one step's messages bear on it. Each call is some message's own `parent`. */
export interface Claims {
  /** A start or rewind that the history does not show yet. */
  readonly claim: InstanceRecord | undefined;
  /** The calls whose child cannot start, since another run has the id. */
  readonly refused: readonly ParentLink[];
  /** The calls whose child is to be terminated, and has not been heard of. */
  readonly unheardOf: readonly ParentLink[];
}

/** What is loaded for a step. Its `claim` is one that a message is for, and a start's has its input as text. */
export interface OrchestrationFacts extends Claims {
  readonly obstacle: Obstacle | undefined;
  readonly program: {
    orchestrator(name: string): ((df: object) => unknown) | undefined;
    readonly compareCall?: CompareCall;
  };
  /** The format and the app of a run that begins now. */
  readonly format: number;
  readonly app: string | undefined;
}

/** What a worker keeps of an execution between steps. All of it can be rebuilt from the history. */
export interface Memory {
  readonly executionId: string;
  readonly open: OpenTasks;
  /** The suspended orchestrator. Undefined if it has not been needed, or the app lacks it. */
  readonly code: Execution | undefined;
}

export type OrchestrationStep = Step<OrchestrationRun, Memory> & OrchestrationFacts;

/** What the step has come to so far. Each stage takes one, and gives the next. */
export interface Progress extends Change {
  readonly run: OrchestrationRun;
  readonly memory: Memory | undefined;
}
