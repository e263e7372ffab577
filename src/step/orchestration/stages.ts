import type { InputChecks } from "../../api/input-checks";
import type { BacklogChange, BacklogReader } from "../../model/event-backlog";
import type { Arrival, Failure, ParentLink, Payload } from "../../model/history";
import type { InstanceRecord } from "../../model/instance-record";
import type { Limits } from "../../model/limits";
import type { Message, MessageOf } from "../../model/messages";
import type { Obstacle } from "../../model/obstacle";
import type { OpenTasks } from "../../model/open-tasks";
import type { OrchestrationRun } from "../../model/orchestration-run";
import type { CallbackReply, UpdateReply } from "../../model/updates";
import type { Emitted } from "../../replay/emitter";
import type { CompareCall, Execution, ExecutionOptions } from "../../replay/episode";
import type { Change, Decision, Step } from "../step";

/** Who has the instance's id, as far as one step's messages bear on it. */
export interface Claims {
  /** A start or rewind that the history does not show yet. */
  readonly claim: InstanceRecord | undefined;
  /** The calls whose child cannot start, since another run has the id. */
  readonly refused: readonly ParentLink[];
  /** The calls whose child is to be terminated or cancelled, and has not been heard of. */
  readonly unheardOf: readonly ParentLink[];
}

/** What is loaded for a step. Its `claim` is one that a message is for, and a start's has its input as text. */
export interface OrchestrationFacts extends Claims {
  readonly obstacle: Obstacle | undefined;
  readonly program: {
    orchestrator(name: string): ((df: object) => unknown) | undefined;
    readonly compareCall?: CompareCall;
    readonly checks?: InputChecks;
    readonly managementUrl?: () => string;
    readonly limits?: Limits;
  };
  /** Rejects if a schema takes longer than a function may. */
  readonly withinTimeout: <Result>(check: Promise<Result>) => Promise<Result>;
  /** The format and the app of a run that begins now. */
  readonly format: number;
  readonly app: string | undefined;
  /** That of the ledger's run, if it has one. */
  readonly backlog?: BacklogReader;
  /** The keys of the replies that the step's updates have had already. */
  readonly answered?: ReadonlySet<string>;
  /** The step brings a rate limit's permit, which cannot be used yet. */
  readonly isSlotResting?: boolean;
  readonly onStray?: ExecutionOptions["onStray"];
}

/** What a worker keeps of an execution between steps. All of it can be rebuilt from the history. */
export interface Memory {
  readonly executionId: string;
  readonly open: OpenTasks;
  /** The suspended orchestrator. Undefined if it has not been needed, or the app lacks it. */
  readonly code: Execution | undefined;
}

export type OrchestrationStep = Step<OrchestrationRun, Memory> & OrchestrationFacts;

export type Termination = MessageOf<"terminate" | "terminateChild">;

// A change is built in stages, each of which gives a new value: applyClaims, takeIn, withNewUpdates,
// withCheckedInputs, prepareTurn, play, withReplies, withStream, withCheckedChildren.

/** What the claims in a step make of the run, before any other message is applied. */
export interface Claimed extends Change {
  readonly run: OrchestrationRun | undefined;
  readonly recorded: readonly Message[];
}

/** What one step's messages come to, once duplicates are dropped and each sender's are in order. */
export interface Intake extends Claimed {
  /** Outcomes and responses keep their places here as messages, since only the history can tell which are new. */
  readonly arrivals: readonly (Arrival | MessageOf<"outcome" | "response">)[];
  readonly termination: Termination | undefined;
  readonly isNudged: boolean;
  /** Some of its messages may have been deleted from storage. */
  readonly hasLostMessages: boolean;
  /** What activities have emitted. */
  readonly reports: readonly MessageOf<"progress">[];
  readonly refusedEvents?: readonly RefusedEvent[];
  /** For the updates that are refused before the code sees them. */
  readonly updateReplies?: readonly UpdateReply[];
}

/** It is marked as applied, and is set aside in place of going into the history. */
export interface RefusedEvent {
  readonly name: string;
  readonly input: Payload;
  readonly failure: Failure;
}

/** A run that is ready to move: its past is recalled, and all its arrivals are known to be new. */
export interface Turn extends Intake {
  readonly run: OrchestrationRun;
  readonly memory: Memory | undefined;
  readonly arrivals: readonly Arrival[];
  /** The orchestrator's clock. */
  readonly now: number;
  /** The event that marks a rewind, which the restored code has already seen. */
  readonly marker?: Arrival;
}

/** What the turn has come to so far, and in the end what is committed. */
export type Progress = OrchestrationChange & Pick<Turn, "run" | "memory">;

export interface OrchestrationChange extends Change {
  readonly run: OrchestrationRun | undefined;
  /** Yet to be made: until then, the run names its backlog as it was. */
  readonly backlogChange?: BacklogChange;
  /** By the code, in this episode. */
  readonly emitted?: Emitted;
  readonly refusedEvents?: readonly RefusedEvent[];
  readonly updateReplies?: readonly UpdateReply[];
  readonly callbackReplies?: readonly CallbackReply[];
}

export interface OrchestrationDecision extends Decision<Memory> {
  readonly change?: OrchestrationChange;
}
