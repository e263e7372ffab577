import { invariant } from "../../api/invariant";
import { childStartId } from "../../model/claims";
import type { ParentLink } from "../../model/history";
import { type InstanceRecord, summaryOf } from "../../model/instance-record";
import { markApplied, type MessageOrder } from "../../model/message-order";
import type { Message, MessageOf, Outbound } from "../../model/messages";
import type { OrchestrationRun } from "../../model/run";
import { unorderedStamp } from "../outbound";
import type { Change, Step } from "../step";
import { isFor, type OrchestrationFacts, type OrchestrationStep } from "./admission";
import { owedAtEnd, tellParent } from "./effects";

/** What the claims in a step make of the run, before any other message is applied. */
export interface Start {
  readonly run: OrchestrationRun | undefined;
  readonly beginning?: Beginning;
  readonly recorded: readonly Message[];
  readonly outbound: readonly Outbound[];
}

export type Beginning =
  /** A new run has the id, and replaces the history. */
  | { readonly kind: "start"; readonly earlierTasks: Change["earlierTasks"] }
  /** A failed run goes on. */
  | { readonly kind: "rewind"; readonly reason: string | undefined; readonly endPosition: number };

export function applyClaims(
  step: OrchestrationStep,
  facts: OrchestrationFacts,
  order: MessageOrder,
  messages: readonly Message[],
): Start {
  const { instance, system } = step;
  const { claim, refused } = facts;
  const refusedStarts = messages.filter(
    (message): message is MessageOf<"startChild"> =>
      message.kind === "startChild" && refused.includes(message.parent),
  );
  const refusals = refusedStarts.map(({ parent }) => refusal(step, parent));
  // The mark outlives the run, so a repeat of the start cannot take the id once it is free again.
  for (const { parent } of claim ? [...refusedStarts, claim] : refusedStarts)
    if (parent) markApplied(order, { from: childStartId(parent), seq: unorderedStamp(system).seq });
  if (!claim) return { run: instance.run, recorded: refusedStarts, outbound: refusals };

  const recorded = [...refusedStarts, ...messages.filter((each) => isFor(instance.ledger, claim, each))];
  const previous = instance.ledger.run;
  invariant(previous?.kind !== "entity", "only an orchestration's id is claimed");
  if (previous?.runId === claim.runId) return { ...reopen(previous, claim), recorded, outbound: refusals };

  order.early = [];
  const displaced = previous?.end ? undefined : previous;
  const outcome = { status: "Terminated", result: "Another start took its instance id." } as const;
  return {
    run: newRun(claim, facts),
    beginning: { kind: "start", earlierTasks: displaced ? "abort" : "forget" },
    recorded,
    outbound: [...refusals, ...(displaced ? owedAtEnd(system, order, displaced, outcome) : [])],
  };
}

function refusal({ instance, system }: Step, parent: ParentLink): Outbound {
  const errorMessage = `An orchestration instance with ID '${instance.instanceId}' already exists and has not finished.`;
  const failure = { errorType: "InstanceExistsError", errorMessage };
  return tellParent(parent, { status: "Failed", result: errorMessage, failure }, system.clock.now());
}

function newRun(claim: InstanceRecord, { format, app }: OrchestrationFacts): OrchestrationRun {
  const { input, startAt, createdAt } = claim;
  return {
    ...summaryOf(claim),
    kind: "orchestration",
    format,
    app: claim.app ?? app,
    // Microsoft's engine may have left these in the row.
    output: undefined,
    customStatus: undefined,
    waitingFor: startAt === undefined ? [] : [`its start at ${new Date(startAt).toISOString()}`],
    updatedAt: createdAt,
    actionCount: 0,
    opening: { input, arrivals: [], notBefore: startAt },
  };
}

function reopen(run: OrchestrationRun, claim: InstanceRecord): Pick<Start, "run" | "beginning"> {
  const { rewinds, parent, rewindReason } = claim;
  return {
    run: {
      ...run,
      rewinds,
      parent,
      status: "Running",
      output: undefined,
      end: undefined,
      poisoned: undefined,
    },
    beginning: { kind: "rewind", reason: rewindReason, endPosition: run.end?.position ?? -1 },
  };
}
