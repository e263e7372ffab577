import type { ChildJson, StepJson } from "../../json/history";
import { duration } from "../ui/format";
import { causesOf, isWait, type Step, type Steps } from "./steps";

/** A history's steps, with what replay and the children's own rows add to them. */
export class Story {
  constructor(
    readonly steps: Steps,
    readonly isUnfinished: boolean,
    private readonly replayed: ReadonlyMap<number, StepJson>,
    private readonly children: ReadonlyMap<number, ChildJson>,
  ) {}

  stateOf(step: Step): string {
    if (step.closed) return step.state;
    // A child may outlive its parent, or be suspended.
    const childStatus = this.childOf(step)?.runtimeStatus;
    if (childStatus) return childStatus;
    if (step.kind === "Timer" && this.#replayOf(step)?.isCanceled) return "Canceled";
    if (!this.isUnfinished) return "Abandoned";
    return isWait(step) || step.kind === "Update" ? "Waiting" : "Running";
  }

  childOf({ opened }: Step): ChildJson | undefined {
    return opened.type === "SubOrchestrationInstanceCreated" ? this.children.get(opened.id) : undefined;
  }

  /** From 2, for a later attempt. */
  attemptOf(step: Step): number | undefined {
    return this.#replayOf(step)?.attempt ?? storedAttempt(step)?.number;
  }

  /** For a later attempt, and for the timer before one. */
  firstAttemptOf(step: Step): Step | undefined {
    const id = this.#replayOf(step)?.firstAttemptId ?? storedAttempt(step)?.firstId;
    return id === undefined ? undefined : this.steps.actions.get(id);
  }

  /** Every attempt at the call that this step belongs to. */
  attemptsAround(step: Step): Step[] {
    const first = this.firstAttemptOf(step) ?? step;
    const later = this.steps.list.filter(
      (other) => other.kind !== "Timer" && this.firstAttemptOf(other) === first,
    );
    return [first, ...later];
  }

  /** `#7` finds that step and its retries. Other text is looked for in names, ids, attempts and errors. */
  matches(step: Step, lowerCaseText: string): boolean {
    const first = this.firstAttemptOf(step);
    if (/^#\d+$/.test(lowerCaseText)) return [step, first].some((one) => `#${one?.number}` === lowerCaseText);
    const attempt = this.attemptOf(step);
    const words = [
      step.kind,
      nameOf(step),
      childIdOf(step),
      attempt && `attempt ${attempt}`,
      first && `retry of #${first.number} ${first.name}`,
      ...causesOf(step.failure).map((cause) => `${cause.errorType}: ${cause.errorMessage}`),
    ];
    return words.join(" ").toLowerCase().includes(lowerCaseText);
  }

  #replayOf({ kind, opened }: Step): StepJson | undefined {
    // After a rewind, the next action takes the id of the failed end.
    return kind !== "End" && "id" in opened ? this.replayed.get(opened.id) : undefined;
  }
}

function storedAttempt({ opened }: Step): { number: number; firstId: number } | undefined {
  return opened.type === "TaskScheduled" ? opened.attempt : undefined;
}

export function nameOf({ name, opened }: Step): string {
  return opened.type === "TimerCreated" ? duration(opened.fireAt - opened.timestamp) : name;
}

export function childIdOf({ opened }: Step): string | undefined {
  return opened.type === "SubOrchestrationInstanceCreated" ? opened.instanceId : undefined;
}
