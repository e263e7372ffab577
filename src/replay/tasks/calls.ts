import { A_TIMEOUT, checkName, checkNumber, isTimeout } from "../../api/arguments";
import { TaskFailedError } from "../../api/errors";
import { checkInstanceId } from "../../api/ids";
import { checkRetryPolicy, type RetryPolicy } from "../../api/retry-options";
import { checkTags, type Tags, unlessEmpty } from "../../api/tags";
import { fromJson } from "../../api/values";
import type { Action, Payload, SubOrchestrationCreated, TaskFailed } from "../../model/history";
import type { Answer, Waiter } from "../action-tracker";
import { quote } from "../descriptions";
import { reviveFailure, toDetails } from "../failures";
import type { Scheduler } from "../scheduler";
import { TaskNode } from "./task-node";
import { Countdown, LONGEST_TIMER_MS } from "./timers";

/** Both go into the child's Instances row, where they can be queried. */
const MAX_NAME_LENGTH = 1024;

/** A call of an activity or sub-orchestration, with all its attempts. */
export abstract class Call extends TaskNode {
  override isWork = true;
  /** The latest attempt, as it was sent. A rewind keeps it. */
  protected previous: Action | undefined;
  protected failures = 0;
  #beganAt = 0;
  /** The attempt that is open, or the pause before the next. */
  #current: Waiter | Countdown | undefined;

  constructor(
    protected readonly name: string,
    protected readonly retry: RetryPolicy | undefined,
  ) {
    super();
  }

  protected abstract describeAttempt(id: number, scheduler: Scheduler): Action;

  protected begin(scheduler: Scheduler): void {
    this.failures = 0;
    this.#beganAt = scheduler.now;
    this.attempt(scheduler);
  }

  protected attempt(scheduler: Scheduler): void {
    const waiter = scheduler.tracker.ask({
      action: this.describeAttempt(scheduler.tracker.takeId(), scheduler),
      retryOf: this.previous?.id,
      onAnswer: (answer) => this.#answered(waiter, answer, scheduler),
    });
    this.#current = waiter;
  }

  protected pause(until: number, purpose: string, scheduler: Scheduler, then: () => void): void {
    this.#current = new Countdown(scheduler, until, then, purpose, this.previous?.id);
  }

  protected interrupt(scheduler: Scheduler): void {
    const current = this.#current;
    if (current instanceof Countdown) current.cancel();
    else if (current && !scheduler.tracker.withdraw(current)) return scheduler.tracker.cancelWork(current);
    this.failAsCancelled(scheduler);
  }

  protected succeeded(result: unknown, scheduler: Scheduler): void {
    this.complete(result, scheduler);
  }

  protected checkNotBegun(method: string): void {
    if (this.cancellation) throw new Error(`Invalid use of \`.${method}\`: the task has been cancelled.`);
    if (!this.scheduler) return;
    throw new Error(
      `Invalid use of \`.${method}\`: the call to ${quote(this.name)} has already been scheduled. ` +
        "Use it before the task is awaited or yielded.",
    );
  }

  #answered(waiter: Waiter, answer: Answer, scheduler: Scheduler): void {
    this.previous = waiter.action;
    this.#current = undefined;
    const result = "result" in answer ? (fromJson(answer.result) ?? null) : null;
    if (this.cancellation) {
      if (!("reason" in answer)) this.cancellation.lateResults.push({ taskName: this.name, result });
      this.failAsCancelled(scheduler);
    } else if (!("reason" in answer)) this.succeeded(result, scheduler);
    else if (waiter.cancellation === "abandoned") this.attempt(scheduler);
    else this.#failed(answer, scheduler);
  }

  #failed(answer: TaskFailed, scheduler: Scheduler): void {
    const { retry } = this;
    const error = errorOf(answer, this.name, scheduler);
    const giveUp = (): void => this.fail(error, scheduler, answer.taskId);
    try {
      if (!retry || !(scheduler.rules.retriesEveryFailure || isRetriable(retry, error))) return giveUp();
    } catch (errorInFilter) {
      return this.fail(errorInFilter, scheduler, answer.taskId);
    }
    const wait = (ms: number, then: () => void): void =>
      this.pause(scheduler.now + ms, `retry of ${quote(this.name)}`, scheduler, then);
    // Microsoft's numbering has a timer after the last attempt too.
    if (!(++this.failures < retry.maxNumberOfAttempts)) wait(0, giveUp);
    else if (hasTimedOut(retry, scheduler.now - this.#beganAt)) giveUp();
    else wait(retryDelay(retry, this.failures), () => this.attempt(scheduler));
  }
}

function errorOf(
  { failure, reason, details, taskId }: TaskFailed,
  name: string,
  scheduler: Scheduler,
): Error {
  if (!failure) return new Error(`${reason} \n ${details ?? ""}`);
  if (scheduler.rules.failuresAreWrapped) return new TaskFailedError(toDetails(failure), name, taskId);
  return reviveFailure(failure, name, taskId);
}

export class ActivityCall extends Call {
  constructor(
    name: string,
    protected input: Payload,
    retry?: RetryPolicy,
    private readonly timeoutMs?: number,
  ) {
    checkName(name, "An activity's name");
    super(name, retry);
  }

  withRetry(policy: RetryPolicy): ActivityCall {
    this.checkNotBegun("withRetry");
    return new ActivityCall(this.name, this.input, snapshotPolicy(policy), this.timeoutMs);
  }

  withTimeout(timeoutMs: number): ActivityCall {
    this.checkNotBegun("withTimeout");
    checkNumber(timeoutMs, "timeoutMs");
    if (!(timeoutMs > 0 && timeoutMs < Infinity)) throw new RangeError("timeoutMs must be greater than 0.");
    return new ActivityCall(this.name, this.input, this.retry, timeoutMs);
  }

  protected describeAttempt(id: number, { now }: Scheduler): Action {
    const { name, input, timeoutMs, previous } = this;
    const last =
      previous?.type === "TaskScheduled" && (previous.attempt ?? { number: 1, firstId: previous.id });
    return {
      type: "TaskScheduled",
      timestamp: now,
      id,
      name,
      input,
      ...(last && { attempt: { number: last.number + 1, firstId: last.firstId } }),
      ...(timeoutMs !== undefined && { timeoutMs }),
    };
  }
}

export class SubOrchestrationCall extends Call {
  constructor(
    name: string,
    private readonly input: Payload,
    private readonly instanceId?: string,
    private readonly version?: string,
    retry?: RetryPolicy,
    private readonly extras: Pick<SubOrchestrationCreated, "timeoutMs" | "tags"> = {},
  ) {
    checkName(name, "A sub-orchestration's name");
    if (instanceId) checkName(instanceId, "A sub-orchestration's instance id");
    if (version && typeof version !== "string") throw new TypeError("A version must be a string.");
    if (name.length > MAX_NAME_LENGTH || (version ?? "").length > MAX_NAME_LENGTH) {
      throw new RangeError(
        `A sub-orchestration's name and version must not be longer than ${MAX_NAME_LENGTH} characters.`,
      );
    }
    super(name, retry);
  }

  withRetry(policy: RetryPolicy): SubOrchestrationCall {
    this.checkNotBegun("withRetry");
    return this.#with(snapshotPolicy(policy), {});
  }

  withTimeout(timeoutMs: number): SubOrchestrationCall {
    this.checkNotBegun("withTimeout");
    if (!isTimeout(timeoutMs)) throw new RangeError(`timeoutMs must be ${A_TIMEOUT}.`);
    return this.#with(this.retry, { timeoutMs });
  }

  withTags(tags: Tags): SubOrchestrationCall {
    this.checkNotBegun("withTags");
    return this.#with(this.retry, { tags: unlessEmpty(checkTags(tags)) });
  }

  #with(retry: RetryPolicy | undefined, extras: SubOrchestrationCall["extras"]): SubOrchestrationCall {
    const { name, input, instanceId, version } = this;
    return new SubOrchestrationCall(name, input, instanceId, version, retry, { ...this.extras, ...extras });
  }

  protected override begin(scheduler: Scheduler): void {
    try {
      if (!scheduler.rules.childrenBeginUnderLock) scheduler.checkMayStartChild();
      if (this.instanceId) checkChildId(this.instanceId, scheduler);
    } catch (error) {
      scheduler.spinGuard.noteRefusal(error);
      return this.fail(error, scheduler);
    }
    super.begin(scheduler);
  }

  protected describeAttempt(id: number, { now, started, options }: Scheduler): Action {
    const previous = this.previous?.type === "SubOrchestrationInstanceCreated" ? this.previous : undefined;
    const repeat = previous && { attempt: (previous.attempt ?? 1) + 1 };
    if (previous && this.failures === 0) return { ...previous, ...repeat, timestamp: now, id, rewinds: true };
    return {
      type: "SubOrchestrationInstanceCreated",
      timestamp: now,
      id,
      name: this.name,
      version: this.version ?? options.defaultVersion,
      instanceId: this.instanceId || `${started.executionId}:${id}`,
      input: this.input,
      ...this.extras,
      ...repeat,
    };
  }
}

function checkChildId(instanceId: string, { started }: Scheduler): void {
  checkInstanceId(instanceId);
  const taken = [started.instanceId, started.parent?.instanceId];
  if (taken.some((id) => id?.toLowerCase() === instanceId.toLowerCase())) {
    throw new Error(
      `A sub-orchestration cannot have the id ${quote(instanceId)} of its caller or that one's parent.`,
    );
  }
}

/** A copy, so that later changes to the options do not reach tasks already made. */
function snapshotPolicy(policy: RetryPolicy): RetryPolicy {
  checkRetryPolicy(policy);
  return {
    firstRetryIntervalInMilliseconds: policy.firstRetryIntervalInMilliseconds,
    maxNumberOfAttempts: policy.maxNumberOfAttempts,
    backoffCoefficient: policy.backoffCoefficient,
    maxRetryIntervalInMilliseconds: policy.maxRetryIntervalInMilliseconds,
    retryTimeoutInMilliseconds: policy.retryTimeoutInMilliseconds,
    shouldRetry: policy.shouldRetry?.bind(policy),
  };
}

function isRetriable(policy: RetryPolicy, error: Error): boolean {
  if (!(error instanceof TaskFailedError)) return true;
  return !error.failureDetails.isNonRetriable && (!policy.shouldRetry || policy.shouldRetry(error));
}

function hasTimedOut(policy: RetryPolicy, elapsedMs: number): boolean {
  return elapsedMs >= (policy.retryTimeoutInMilliseconds || Infinity);
}

function retryDelay(policy: RetryPolicy, failures: number): number {
  const first = policy.firstRetryIntervalInMilliseconds;
  const longest = policy.maxRetryIntervalInMilliseconds || Math.max(first, LONGEST_TIMER_MS);
  return Math.min(first * (policy.backoffCoefficient || 1) ** (failures - 1), longest);
}
