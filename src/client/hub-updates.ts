import { checkInstanceId } from "../api/ids";
import { RequestError } from "../api/request-error";
import type { InputIssue } from "../api/schema";
import { UpdateFailedError, UpdateTimeoutError } from "../api/update";
import type { Payload } from "../model/history";
import { type InstanceRecord, isFinal } from "../model/instance-record";
import { MAX_UPDATE_BYTES, updateKey, type UpdateReply } from "../model/updates";
import { quote } from "../replay/descriptions";
import { reviveFailure } from "../replay/failures";
import { currentFormat } from "../store/format";
import type { Hub } from "../store/hub";
import { HubCallbacks } from "./hub-callbacks";
import type { OnRun } from "./hub-requests";
import { checkNameLength, confirmed, existing, ofRun } from "./refusals";
import { hasEndedSince, Replies, type Sighting } from "./replies";
import type { Sender } from "./sender";

export const DEFAULT_UPDATE_TIMEOUT_MS = 30_000;

export interface UpdateRequest extends OnRun {
  readonly name: string;
  readonly input?: Payload;
  readonly updateId?: string;
  readonly timeoutMs?: number;
  readonly signal?: AbortSignal;
}

/** Sends updates, and waits for their answers. */
export class HubUpdates {
  readonly replies: Replies;
  readonly callbacks: HubCallbacks;

  constructor(
    private readonly hub: Hub,
    private readonly sender: Sender,
    private readonly read: (instanceId: string) => Promise<InstanceRecord | undefined>,
  ) {
    this.replies = new Replies(hub);
    this.callbacks = new HubCallbacks(hub, sender, this.replies);
  }

  /** Gives the handler's result. Fails with a `RequestError`, an `UpdateFailedError` or an `UpdateTimeoutError`. */
  send(instanceId: string, request: UpdateRequest): Promise<Payload> {
    return confirmed(this.sendAndWait(instanceId, request));
  }

  private async sendAndWait(instanceId: string, request: UpdateRequest): Promise<Payload> {
    const { name, input, signal, timeoutMs = DEFAULT_UPDATE_TIMEOUT_MS } = request;
    const updateId = request.updateId ?? this.hub.system.random.id();
    checkInstanceId(instanceId);
    checkNameLength(name, "An update's name");
    checkNameLength(updateId, "An updateId");
    if (Buffer.byteLength(input ?? "") > MAX_UPDATE_BYTES)
      throw new RequestError("tooLarge", "The update's input is larger than the limit of 1 MiB.");
    signal?.throwIfAborted();
    // Otherwise nothing is awaited before the send, so the update keeps its place among the caller's events.
    if (this.hub.format.version === 1) await this.checkFormat();

    const target = await this.sendUnlessFinished(instanceId, { name, input, updateId }, request.runId);
    const reply = await this.replies.wait<UpdateReply, UpdateReply>(
      instanceId,
      updateKey(target.runId, updateId),
      {
        timeoutMs,
        signal,
        looksAtOnce: request.updateId !== undefined || isFinal(target.status),
        judge: async (sighting) => sighting.reply ?? this.checkStillOpen(target, sighting),
      },
    );
    if (!reply) throw await this.timeout(instanceId, name, updateId);
    return resultOf(reply, instanceId, name);
  }

  /** Gives the row that it found. A finished run may have answered this update before. */
  private async sendUnlessFinished(
    instanceId: string,
    update: { name: string; input: Payload; updateId: string },
    onlyRunId: string | undefined,
  ): Promise<InstanceRecord> {
    let target!: InstanceRecord;
    await this.sender.send(instanceId, (stamp, record) => {
      const { runId, rewinds, status } = (target = existing(instanceId, ofRun(record, onlyRunId)));
      return isFinal(status) ? undefined : { kind: "update", stamp, runId, rewinds, ...update };
    });
    return target;
  }

  /** Refuses once it is clear that no reply will come. */
  private async checkStillOpen(target: InstanceRecord, { run }: Sighting<UpdateReply>): Promise<undefined> {
    const { instanceId, runId } = target;
    const hasEnded = run?.runId === runId && hasEndedSince(run, target);
    if (run?.runId === runId && run.rewinds === target.rewinds && !hasEnded) return undefined;
    // Read last, since a purge marks this row before it deletes any reply.
    const record = await this.read(instanceId);
    if (record?.runId !== runId || record.purging) {
      throw new RequestError(
        "notFound",
        `The instance '${instanceId}' was purged or replaced before the update's answer was read.`,
      );
    }
    if (!hasEnded && !isFinal(target.status)) return undefined;
    throw overtaken(instanceId);
  }

  private async timeout(instanceId: string, name: string, updateId: string): Promise<UpdateTimeoutError> {
    const { status, waitingFor = [] } = (await this.read(instanceId)) ?? {};
    const waits = waitingFor.length > 0 ? `, waiting for ${waitingFor.join(", ")}` : "";
    return new UpdateTimeoutError(
      updateId,
      `The update ${quote(name)} has no answer yet. The instance '${instanceId}' is ${status ?? "gone"}${waits}. ` +
        `It may still be applied: repeat it with the updateId ${quote(updateId)} to get its answer.`,
    );
  }

  private async checkFormat(): Promise<void> {
    if ((await currentFormat(this.hub)) > 1) return;
    const cause = "The hub may still have workers of Perdure 0.1, which do not know updates.";
    throw new RequestError("conflict", `${cause} Try again once all of its workers are upgraded.`);
  }
}

function overtaken(instanceId: string): RequestError {
  return new RequestError(
    "finished",
    `The instance '${instanceId}' has finished, and did not apply the update.`,
  );
}

function resultOf(reply: UpdateReply, instanceId: string, name: string): Payload {
  if (reply.name.toLowerCase() !== name.toLowerCase())
    throw new RequestError("conflict", `That updateId has been used for the update ${quote(reply.name)}.`);
  if (reply.outcome === "applied") return reply.result;
  if (reply.outcome === "late") throw overtaken(instanceId);
  const { outcome, failure } = reply;
  if (outcome === "unheard") throw new RequestError("conflict", failure.errorMessage);
  const cause = reviveFailure(failure, name);
  if (outcome === "failed") throw new UpdateFailedError(name, cause);
  const issues = cause.name === "InvalidInputError" ? (cause.issues as readonly InputIssue[]) : undefined;
  throw Object.assign(new RequestError("invalid", failure.errorMessage, issues), { cause });
}
