import { invariant } from "../api/invariant";
import type { Ledger } from "../model/ledger";
import { ACTIVE_STEP_MS, hasEarlyMessages } from "../model/message-order";
import type { Outbound } from "../model/messages";
import { dueParked } from "../model/parking";
import { anchorsAfter, chooseAnchor, exchangeAnchors } from "./anchors";
import { nudge } from "./outbound";
import {
  type Change,
  type Decision,
  type Disposition,
  lastCommit,
  type Loaded,
  type NeedsHistory,
  type Step,
  stepFrom,
  type StepResult,
} from "./step";

export interface Decider<OwnStep extends Step = Step> {
  decide(step: OwnStep): Promise<Decision | NeedsHistory> | Decision | NeedsHistory;
}

/** Decides a step: the instance's kind says what its messages mean, and this adds what holds for every kind. */
export async function decide(kind: Decider, loaded: Loaded): Promise<StepResult | NeedsHistory> {
  const step = stepFrom(loaded);
  const decision = await kind.decide(step);
  if ("needsHistory" in decision) {
    invariant(!step.history, "a step reads its history once");
    return decision;
  }
  const { change, memory, obstacle, sendFirst = [] } = decision;
  const dispositions = new Map<string, Disposition>();
  for (const inbound of step.inbound) dispositions.set(inbound.delivery.id, decision.dispositionOf(inbound));
  for (const { delivery } of step.returnedAnchors) dispositions.set(delivery.id, "exchanged");
  const result = { dispositions, memory, obstacle, sendFirst: [...exchangeAnchors(step), ...sendFirst] };
  if (!change) {
    invariant(![...dispositions.values()].includes("recorded"), "only a commit records a message");
    return { commit: undefined, ...result };
  }

  const anchorId = step.chain?.anchorId ?? chooseAnchor(dispositions);
  if (!step.chain) dispositions.set(anchorId, "anchor");
  const anchors = anchorsAfter(step, change, anchorId, decision.isClosed);
  const ledger = ledgerAfter(step, change, anchors);
  const { restart, events, amended, sideRows, tasks, cancelledTimers, cancelledActivities, earlierTasks } =
    change;
  const commit = {
    ledger,
    restart,
    events,
    amended,
    sideRows,
    tasks,
    cancelledTimers,
    cancelledActivities,
    earlierTasks,
  };
  return { commit, ...result };
}

function ledgerAfter(step: Step, change: Change, anchors: Ledger["anchors"]): Ledger {
  const { ledger, historyLength } = step.instance;
  const { run = ledger.run, restart, events } = change;
  const extendsHistory = !restart && historyLength > 0 && events.length > 0;
  invariant(!extendsHistory || run?.executionId === ledger.run?.executionId, "a history has one execution");
  const recheck = recheckEarlyMessages(step, change);
  return {
    commit: lastCommit(step.instance) + 1,
    anchors,
    outbox: [...ledger.outbox, ...change.outbound, ...(recheck ? [recheck] : [])],
    order: recheck?.dueAt ? { ...step.order, recheckAt: recheck.dueAt } : step.order,
    run,
    needsFormat: ledger.needsFormat,
  };
}

/** Keeps an instance with early messages committing, so that its wait for a lost predecessor comes to an end. */
function recheckEarlyMessages(step: Step, { run }: Change): Outbound | undefined {
  const { instance, system, settings, order } = step;
  if (!run || run.end || !hasEarlyMessages(order)) return undefined;
  // Only the next step can read them.
  if (dueParked(order, settings.entityMessageReorderWindowMs).length > 0)
    return nudge(instance.instanceId, system, {});
  const now = system.clock.now();
  if ((order.recheckAt ?? 0) > now) return undefined;
  return nudge(instance.instanceId, system, { dueAt: now + ACTIVE_STEP_MS });
}
