import type { InstanceRecord } from "../../model/instance-record";
import type { Message } from "../../model/messages";
import type { Run } from "../../model/run";
import type { Decider } from "../../step/decide";
import type { Inbound, Loaded, Step } from "../../step/step";
import type { StoredInstance } from "../../store/stored-instance";
import type { LimitFunction } from "../../system/concurrency";

/**
 * All that a session knows of a kind of instance. A new kind is a folder in src/step, a file here, a member of `Run`
 * and an entry in the worker's `kinds`.
 */
export interface Kind<
  Stored extends StoredInstance = StoredInstance,
  Memory = unknown,
  Facts = object,
> extends Decider<Step<NonNullable<Stored["run"]>, Memory> & Facts> {
  /** Limits how many of its steps run at once. */
  readonly slots: LimitFunction;
  /** Whether a receiver of its messages must already be able to read their cause in the Instances row. */
  readonly publishesBeforeSending: boolean;
  /** Makes no request. `claim` is a start's copy of the Instances row. */
  open(instanceId: string, claim: InstanceRecord | undefined): Stored;
  /** Whether it is safe to act on `message` with the instance as it was last read. */
  expects(instance: Stored, memory: Memory | undefined, message: Message): boolean;
  /** Whether there is work to commit without any message. */
  hasWork(instance: Stored, memory: Memory | undefined): boolean;
  /** Finds out what `decide` needs besides the instance. To learn who has the id, it may have to claim it. */
  load(instance: Stored, inbound: readonly Inbound[], isWithinChain: boolean): Promise<Facts>;
  /** If the step must be watched for crashes, a name for it that changes whenever the instance makes progress. */
  attempt(loaded: Loaded<NonNullable<Stored["run"]>, Memory> & Facts, isSuspect: boolean): string | undefined;
}

export type Kinds = Readonly<Record<Run["kind"], Kind>>;
