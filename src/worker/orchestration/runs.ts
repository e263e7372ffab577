import { childStartId } from "../../model/claims";
import type { ParentLink } from "../../model/history";
import type { InstanceRecord } from "../../model/instance-record";
import type { Run } from "../../model/ledger";
import { markApplied, nextStamp } from "../../model/message-order";
import type { Hub } from "../../store/hub";
import type { Change } from "../sessions/change";
import type { StoredInstance } from "../sessions/stored-instance";
import { childFailure, Effects } from "./effects";

// What the grant or refusal of an instance id does to the ledger.

export type Grant =
  | { readonly kind: "start"; readonly dropHeld: Change["dropHeld"] }
  | { readonly kind: "rewind"; readonly reason: string | undefined; readonly endPosition: number };

export async function grant(hub: Hub, instance: StoredInstance, claim: InstanceRecord): Promise<Grant> {
  const { ledger, instanceId } = instance;
  const { run } = ledger;
  if (claim.parent) rememberChildStart(hub, instance, claim.parent);
  if (run?.runId === claim.runId) return reopen(run, claim);

  const isDisplaced = run !== undefined && !run.end;
  if (isDisplaced) {
    const effects = new Effects(hub, instanceId, ledger, run);
    effects.releaseLocks();
    effects.tellParent({ status: "Terminated", result: "Another start took its instance id." });
  }
  ledger.anchors = {};
  ledger.order.early = [];
  ledger.run = newRun(hub, claim, await hub.instances.text(claim, "input"));
  hub.events.emit("granted", instanceId, ledger.run);
  return { kind: "start", dropHeld: isDisplaced ? "abort" : "forget" };
}

export function refuseChild(hub: Hub, instance: StoredInstance, parent: ParentLink): void {
  const errorMessage = `An orchestration instance with ID '${instance.instanceId}' already exists and has not finished.`;
  const failure = { errorType: "InstanceExistsError", errorMessage };
  instance.ledger.outbox.push(childFailure(parent, errorMessage, failure, hub.system.clock.now()));
  rememberChildStart(hub, instance, parent);
}

function newRun({ catalogue, format }: Hub, claim: InstanceRecord, input: string | undefined): Run {
  return {
    runId: claim.runId,
    executionId: claim.executionId,
    generation: claim.generation,
    rewinds: claim.rewinds,
    name: claim.name,
    version: claim.version,
    app: claim.app ?? catalogue.own?.app,
    format: format.version,
    parent: claim.parent,
    sourceInstanceId: claim.sourceInstanceId,
    traceParent: claim.traceParent,
    startAt: claim.startAt,
    status: "Pending",
    waitingFor: claim.startAt === undefined ? [] : [`its start at ${new Date(claim.startAt).toISOString()}`],
    createdAt: claim.createdAt,
    updatedAt: claim.createdAt,
    actionCount: 0,
    opening: { input, arrivals: [], notBefore: claim.startAt },
  };
}

function reopen(run: Run, claim: InstanceRecord): Grant {
  const endPosition = run.end?.position ?? -1;
  run.rewinds = claim.rewinds;
  run.parent = claim.parent;
  run.status = "Running";
  run.output = undefined;
  run.end = undefined;
  run.poisoned = undefined;
  return { kind: "rewind", reason: claim.rewindReason, endPosition };
}

/** The mark outlives the run, so a repeat of this start cannot take the id once it is free again. */
function rememberChildStart({ system }: Hub, { ledger }: StoredInstance, parent: ParentLink): void {
  const { seq } = nextStamp(undefined, system.clock.now(), system.random);
  markApplied(ledger.order, { from: childStartId(parent), seq });
}
