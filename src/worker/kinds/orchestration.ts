import type { InstanceRecord } from "../../model/instance-record";
import {
  gateOf,
  type OrchestrationFacts,
  runThatMayNeedItsCode,
  wantedClaim,
} from "../../step/orchestration/admission";
import { decideOrchestration, expects, hasYetToBegin } from "../../step/orchestration/decide";
import type { Memory } from "../../step/orchestration/memory";
import { settleClaims } from "../../store/child-claims";
import { ClaimedInstance } from "../../store/claimed-instance";
import { emptyHead } from "../../store/history-store";
import { clearWorkerHolds } from "../../store/holds";
import type { Hub } from "../../store/hub";
import { pLimit } from "../../system/concurrency";
import type { Obstacles } from "../obstacles";
import type { Program } from "../program";
import type { Kind } from "./kind";

export function orchestrationKind(
  hub: Hub,
  program: Program,
  obstacles: Obstacles,
): Kind<ClaimedInstance, Memory, OrchestrationFacts> {
  /** A start's claim, with its input as text and the trace that the run is to follow. */
  async function readyToStart(stored: InstanceRecord): Promise<InstanceRecord> {
    const claim = { ...stored, input: await hub.instances.text(stored, "input") };
    let { traceParent } = claim;
    hub.events.emit("starting", claim, (given) => (traceParent = given));
    return { ...claim, traceParent };
  }

  return {
    slots: pLimit(hub.settings.maxConcurrentOrchestratorFunctions),
    publishesBeforeSending: false,
    open: (instanceId, claim) => new ClaimedInstance(hub, emptyHead(instanceId), claim),
    expects,
    hasWork: hasYetToBegin,
    decide: decideOrchestration,

    async load(instance, inbound, isWithinChain) {
      const claims = await settleClaims(hub, instance, inbound);
      const claim = wantedClaim(instance, claims, inbound);
      // A live chain shows that this worker may run the code.
      const run = claim || isWithinChain ? undefined : runThatMayNeedItsCode(instance, inbound);
      const { name, version, app } = claim ?? run ?? {};
      const hasRun = run !== undefined && !run.opening;
      const obstacle =
        name === undefined
          ? undefined
          : await obstacles.find({ kind: "orchestrator", name, version, app, hasRun });
      if (!obstacle) instance.record &&= await clearWorkerHolds(hub, instance.record);

      const facts = {
        ...claims,
        claim,
        obstacle,
        program,
        format: hub.format.version,
        app: hub.catalogue.own?.app,
      };
      const isStart =
        claim && claim.runId !== instance.ledger.run?.runId && gateOf(instance, facts, inbound) !== "closed";
      return isStart ? { ...facts, claim: await readyToStart(claim) } : facts;
    },

    attempt({ instance, inbound }, facts, isSuspect) {
      const { run, record, ledger } = instance;
      const mayRunCode = isSuspect && (facts.claim ?? run) && gateOf(instance, facts, inbound) !== "closed";
      return mayRunCode ? `${record?.runId}/${record?.rewinds}/${ledger.commit}` : undefined;
    },
  };
}
