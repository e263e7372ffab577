import { CanceledError } from "../api/errors";
import { fromJson } from "../api/values";
import type { Payload } from "../model/history";
import type { InstanceRecord } from "../model/instance-record";
import { parentInstanceIdIn } from "../model/schedule-state";
import { describeFailure } from "../replay/failures";
import type { CommitNotice } from "../store/events";
import type { Clock } from "../system/clock";
import type { ActivityCall } from "../worker/program";

/** One run of an activity or orchestration. It has a `result` or an `error` once it has ended. */
export interface RecordedCall<Input = unknown, Result = unknown> {
  readonly name: string;
  /** An activity's is that of its caller. */
  readonly instanceId: string;
  /** Only a sub-orchestration has one. */
  readonly parentInstanceId?: string;
  readonly input: Input;
  /** From 1. Retries and rewinds count. */
  readonly attempt: number;
  readonly startedAt: Date;
  result?: Result;
  /** The message of what it threw. */
  error?: string;
  /** It was cancelled while it ran, by request or by a deadline. It may still have given a result. */
  isCanceled?: true;
}

interface Entry {
  readonly call: RecordedCall;
  /** An orchestration that runs its own code, and whose steps are on record by themselves. */
  readonly hasSteps: boolean;
}

/** What a hub has run, in the order it started. */
export class CallLog {
  readonly #entries: Entry[] = [];
  /** The latest of each instance. */
  readonly #runs = new Map<string, Entry>();
  /** Only a parent knows that a child is a retry. By its execution and action. */
  readonly #childAttempts = new Map<string, number>();

  constructor(private readonly clock: Clock) {}

  /** Without a name: those of activities and of replaced orchestrations. */
  list(name: string | undefined): RecordedCall[] {
    const isWanted = ({ call, hasSteps }: Entry): boolean =>
      name === undefined ? !hasSteps : call.name.toLowerCase() === name.toLowerCase();
    return this.#entries.filter(isWanted).map(({ call }) => call);
  }

  attemptOf({ parent }: InstanceRecord): number {
    return (parent && this.#childAttempts.get(`${parent.executionId}:${parent.taskId}`)) ?? 1;
  }

  async recordActivity(
    name: string,
    { instanceId, input, attempt, signal }: ActivityCall,
    run: () => Promise<Payload>,
  ): Promise<Payload> {
    const startedAt = new Date(this.clock.now());
    const call: RecordedCall = { name, instanceId, input: fromJson(input), attempt, startedAt };
    this.#entries.push({ call, hasSteps: false });
    const noteCancellation = (): void => {
      if (signal.reason instanceof CanceledError) call.isCanceled = true;
    };
    signal.addEventListener("abort", noteCancellation);
    try {
      const result = await run();
      call.result = fromJson(result);
      return result;
    } catch (error) {
      call.error = describeFailure(error).errorMessage;
      throw error;
    } finally {
      signal.removeEventListener("abort", noteCancellation);
    }
  }

  recordRun(claim: InstanceRecord, isReplaced: boolean): void {
    const { instanceId, name, parent, input, startAt = 0 } = claim;
    const parentInstanceId = parentInstanceIdIn(parent);
    const call = {
      name,
      instanceId,
      ...(parentInstanceId !== undefined && { parentInstanceId }),
      input: fromJson(input),
      attempt: this.attemptOf(claim),
      startedAt: new Date(Math.max(this.clock.now(), startAt)),
    };
    this.#addRun({ call, hasSteps: !isReplaced });
  }

  readonly hear = ({ instanceId, run, events }: CommitNotice): void => {
    for (const event of events) {
      const entry = this.#runs.get(instanceId);
      if (!entry) return;
      if (event.type === "SubOrchestrationInstanceCreated" && event.attempt !== undefined) {
        this.#childAttempts.set(`${run.executionId}:${event.id}`, event.attempt);
      } else if (event.type === "CancelRequested") {
        entry.call.isCanceled = true;
      } else if (event.type === "GenericEvent") {
        this.#recordRewind(entry);
      } else if (event.type === "ExecutionCompleted") {
        if (event.status === "Completed") entry.call.result = fromJson(event.result);
        else
          entry.call.error = event.failure?.errorMessage ?? `${event.status}: ${event.result ?? "no reason"}`;
      }
    }
  };

  #recordRewind({ call: { error: _undone, ...call }, hasSteps }: Entry): void {
    const startedAt = new Date(this.clock.now());
    this.#addRun({ call: { ...call, attempt: call.attempt + 1, startedAt }, hasSteps });
  }

  #addRun(entry: Entry): void {
    this.#entries.push(entry);
    this.#runs.set(entry.call.instanceId, entry);
  }
}
