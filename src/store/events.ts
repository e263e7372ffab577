import type { EventEmitter } from "node:events";
import type { HistoryEvent, TaskOutcome } from "../model/history";
import type { InstanceRecord } from "../model/instance-record";
import type { WorkItem } from "../model/messages";
import type { Run } from "../model/run";
import type { ReceivedMessage } from "../storage/port";

/** What this process does to a hub. Listeners run at once, and must not throw. */
export type HubEvents = EventEmitter<{
  /** A message was sent or put back. */
  sent: [queueName: string, delaySeconds: number];
  received: [receipt: ReceiveNotice];
  /** A new run is about to have its first commit, which may be refused. The claim's `input` is the text itself. */
  starting: [claim: InstanceRecord, traceUnder: (traceParent: string | undefined) => void];
  /** A run's end is about to be committed, which may be refused. */
  ending: [instanceId: string, run: Run];
  /** Heard once for each commit, never on replay, and not at all if the process dies first. */
  committed: [commit: CommitNotice];
  /** The Instances row shows the latest commit. */
  published: [record: InstanceRecord];
  /** A table or queue had been deleted, and has been made anew. */
  lost: [];
  /** Heard each time an activity has run, before its outcome is stored. */
  activityRan: [item: WorkItem, outcome: TaskOutcome, durationMs: number, signal: AbortSignal];
}>;

export interface CommitNotice {
  readonly instanceId: string;
  readonly run: Run;
  /** With their inputs, stored or not. */
  readonly events: readonly HistoryEvent[];
  /** From taking the messages to the end of the commit. */
  readonly durationMs: number;
}

export interface ReceiveNotice {
  readonly queueName: string;
  readonly message: ReceivedMessage;
  /** For how long the receive hid the message. */
  readonly hideSeconds: number;
  /** A `ControlBody` or a `WorkItem`. */
  readonly body: unknown;
}
