import { childStartId, isSameCall } from "../../model/claims";
import type { ParentLink } from "../../model/history";
import { type InstanceRecord, summaryOf } from "../../model/instance-record";
import { markApplied } from "../../model/message-order";
import type { Message, Outbound } from "../../model/messages";
import type { OrchestrationRun } from "../../model/orchestration-run";
import { unorderedStamp } from "../outbound";
import type { Step } from "../step";
import { isFor } from "./admission";
import { owedAtEnd, tellParent } from "./effects";
import type { Claimed, OrchestrationStep } from "./stages";

export function applyClaims(step: OrchestrationStep, messages: readonly Message[]): Claimed {
  const { instance, order, system, claim } = step;
  const childStarts = messages.filter((message) => message.kind === "startChild");
  const refused = step.refused.flatMap(
    (call) => childStarts.find(({ parent }) => isSameCall(call, parent)) ?? [],
  );
  // The mark outlives the run, so a repeat of the start cannot take the id once it is free again.
  for (const { parent } of claim ? [...refused, claim] : refused)
    if (parent) markApplied(order, { from: childStartId(parent), seq: unorderedStamp(system).seq });
  const refusals = { events: [], outbound: refused.map(({ parent }) => refusal(step, parent)) };
  if (!claim) return { run: instance.run, recorded: refused, ...refusals };

  const recorded = [...refused, ...messages.filter((message) => isFor(instance.ledger, claim, message))];
  const previous = instance.ledger.run;
  if (previous?.runId === claim.runId) return { run: reopened(previous, claim), recorded, ...refusals };

  order.early = [];
  // Their rows stay until the purge.
  order.parked = undefined;
  const outbound = [...refusals.outbound, ...deadlineOf(step, claim)];
  const start = { run: newRun(step, claim), recorded, restart: true, events: [], outbound };
  if (!previous || previous.end) return { earlierTasks: "forget", ...start };
  const owed = owedAtEnd(step, previous, {
    status: "Terminated",
    result: "Another start took its instance id.",
  });
  return { ...start, earlierTasks: "abort", outbound: [...start.outbound, ...owed] };
}

function deadlineOf({ system }: Step, claim: InstanceRecord): Outbound[] {
  const { instanceId: to, runId, timeoutMs, createdAt, startAt = createdAt } = claim;
  if (timeoutMs === undefined) return [];
  const dueAt = Math.max(startAt, createdAt) + timeoutMs;
  return [{ to, dueAt, message: { kind: "cancel", stamp: unorderedStamp(system), runId, timeoutMs } }];
}

function refusal({ instance, system }: Step, parent: ParentLink): Outbound {
  const errorMessage = `An orchestration instance with ID '${instance.instanceId}' already exists and has not finished.`;
  const failure = { errorType: "InstanceExistsError", errorMessage };
  return tellParent(parent, { status: "Failed", result: errorMessage, failure }, system.clock.now());
}

function newRun({ format, app }: OrchestrationStep, claim: InstanceRecord): OrchestrationRun {
  const { input, startAt, createdAt } = claim;
  return {
    kind: "orchestration",
    format,
    actionCount: 0,
    opening: { input, arrivals: [], notBefore: startAt },
    ...summaryOf(claim),
    app: claim.app ?? app,
    // Microsoft's engine may have left these in the row.
    output: undefined,
    customStatus: undefined,
    waitingFor: startAt === undefined ? [] : [`its start at ${new Date(startAt).toISOString()}`],
    updatedAt: createdAt,
  };
}

function reopened(run: OrchestrationRun, { rewinds, parent }: InstanceRecord): OrchestrationRun {
  return {
    ...run,
    rewinds,
    parent,
    status: "Running",
    output: undefined,
    end: undefined,
    poisoned: undefined,
  };
}
