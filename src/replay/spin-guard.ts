import type { ActionTracker } from "./action-tracker";
import { describeFailure } from "./failures";
import type { Rules } from "./rules";
import type { TaskNode } from "./tasks/task-node";

// Work is counted, not timed, so that replay stops at the same place. The weights follow what each takes.
const MEMBER_COST = 2;
const YIELD_COST = 10;
const AWAIT_COST = 190;
const GROUP_COST = 60;
const FAILURE_COST = 70;
const CALL_COSTS = { task: 30, status: 30, guid: 90, log: 90 };
/** A million yields of plain tasks. */
const LIMIT = 1_000_000 * YIELD_COST;
/** Allowed beyond a round for each action, whatever they cost: a few rounds of heavy work are not an endless loop. */
const FREE_ROUNDS = 1000;

const RACING_SETTLED =
  "racing a promise that has already settled. Check the loop's condition: only a task has isCompleted, " +
  "and what an async function returns is not a task.";

/**
 * Fails code that goes on without ever waiting. The count starts again when the code has waited, takes an action
 * or is given an outcome that it has not had since it last waited. History bounds all three.
 */
export class SpinGuard {
  hasTripped = false;
  /** In this episode, the code has been given an outcome again, or a refusal. */
  hasRepeated = false;
  /** In this episode, a race has given a winner that it would leave out after a rescue. */
  hasRepeatedWinner = false;
  #cost = 0;
  #repeats = 0;
  #nextActionId = 0;
  #given: Set<TaskNode> | undefined;

  constructor(
    private readonly tracker: ActionTracker,
    private readonly rules: Pick<Rules, "rescuesAtActionLimit" | "replayedCallsCount">,
  ) {}

  /** Whether the code has been stopped in a loop, by this guard or by the limit on actions. */
  get hasStoppedLoop(): boolean {
    return this.hasTripped || (this.hasRepeated && this.tracker.isPastLimit);
  }

  get needsRescue(): boolean {
    return (
      this.hasRepeatedWinner && (this.rules.rescuesAtActionLimit ? this.hasStoppedLoop : this.hasTripped)
    );
  }

  beginEpisode(): void {
    this.hasRepeated = this.hasRepeatedWinner = false;
  }

  noteWait(): void {
    this.#startAgain();
    this.#given = undefined;
  }

  noteGroup(size: number): void {
    this.#cost += GROUP_COST + size * MEMBER_COST;
  }

  noteCall(kind: keyof typeof CALL_COSTS, isReplaying: boolean): void {
    if (!isReplaying || this.rules.replayedCallsCount) this.#cost += CALL_COSTS[kind];
  }

  /** The code is about to be given a settled task. */
  noteYield(task: TaskNode): void {
    const { outcome } = task;
    if (outcome && !this.#given?.has(outcome)) {
      (this.#given ??= new Set()).add(outcome);
      this.#startAgain();
    } else if (this.#repeat(costOfYield(task))) {
      this.#trip(describeRepeat(task));
    }
  }

  noteAwait(task: TaskNode): void {
    this.#cost += AWAIT_COST;
    this.noteYield(task);
  }

  /** A race of tasks was decided, with no wait, by a promise that had settled already. */
  noteInstantRace(size: number): void {
    this.noteGroup(size);
    if (this.#repeat(AWAIT_COST)) this.#trip(RACING_SETTLED);
  }

  /** The code asked for a task that cannot be made or started. */
  noteRefusal(error: unknown): void {
    if (this.#repeat(FAILURE_COST)) this.#trip(describeRefusal(error));
  }

  /** Whether this takes the code past the limit. A round for each task is always allowed, however wide the group. */
  #repeat(cost: number): boolean {
    const { nextId } = this.tracker;
    if (nextId !== this.#nextActionId) this.#startAgain();
    this.#nextActionId = nextId;
    this.#cost += cost;
    this.hasRepeated = true;
    return ++this.#repeats > nextId + FREE_ROUNDS && this.#cost > LIMIT;
  }

  #startAgain(): void {
    this.#cost = this.#repeats = 0;
  }

  #trip(cause: string): void {
    this.hasTripped = true;
    this.tracker.fault ??= {
      errorType: "EndlessLoopError",
      errorMessage: `The orchestrator is in a loop that never waits. It keeps ${cause}`,
    };
  }
}

/** The replay of a failed history looks through each recorded failure that the code is shown, for a rewind. */
function costOfYield(task: TaskNode): number {
  if (!task.containsFailure || !task.outcome) return YIELD_COST;
  return YIELD_COST + FAILURE_COST + task.failedMembers.length * MEMBER_COST;
}

function describeRepeat({ state, value, outcome }: TaskNode): string {
  if (state !== "failed") {
    return (
      "asking for tasks that have already finished. Check the loop's condition: isCompleted stays false " +
      "for a task that failed, and a task runs once, however often it is awaited or yielded."
    );
  }
  if (!outcome) return describeRefusal(value);
  return (
    `asking for a task that has already failed (${describeFailure(value).errorMessage}). ` +
    "A task runs once: to try again, make a new one inside the loop."
  );
}

function describeRefusal(error: unknown): string {
  return `catching an error and asking again: ${describeFailure(error).errorMessage}`;
}
